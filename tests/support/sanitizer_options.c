// Linked into each program of a sanitized build, as one that starts through ssh has none of the tests' environment.
// tests/support/sanitized_build says where the reports go.
#define OPTIONS "log_path=" REPORTS "/report:log_exe_name=1:print_stacktrace=1"

const char* __asan_default_options(void) { return OPTIONS; }
const char* __ubsan_default_options(void) { return OPTIONS; }
const char* __tsan_default_options(void) { return OPTIONS; }

// Linked into each program of a sanitized build, as one that starts through ssh has none of the tests' environment.
// tests/support/sanitized_build says where the reports go.
#define OPTIONS "log_path=" REPORTS "/report:log_exe_name=1:print_stacktrace=1:print_suppressions=0"

// Some tests preload a library of their own.
const char* __asan_default_options(void) { return OPTIONS ":verify_asan_link_order=0"; }
const char* __ubsan_default_options(void) { return OPTIONS; }
const char* __tsan_default_options(void) { return OPTIONS; }

// It keeps offsets in place of pointers to what it holds.
const char* __lsan_default_suppressions(void) { return "leak:libfontconfig.so"; }
// Every thread decodes padding into one static buffer, which nothing reads.
const char* __tsan_default_suppressions(void) { return "race:libtirpc.so"; }

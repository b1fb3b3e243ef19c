# Recordings of any size, made up in seconds. Needs the build's target synthetic_recording.

# Writes FILE and returns its name. Each procedure and each thread has a `cpu` histogram, and each procedure a stack.
#   -procedures 100000               as many histograms, of 1,000 buckets each
#   -procedures 200000 -seconds 1    as many functions, with 10 buckets each
#   -threads 1000
#   -seconds 2592000                 a month, which is 15 folds
#   -mode delays                     also the distribution `delay`
proc syntheticRecording {file args} {
    set sizes [dict merge {-procedures 200 -threads 4 -seconds 100} $args]
    exec $::build/tests/synthetic_recording $file {*}[dict values $sizes]
    return $file
}

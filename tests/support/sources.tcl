# On top of the harness: a program with a source file of its own, which a test may change.
set ::annotatedText [readFile $::root/tests/programs/visis/annotated.c]

# The number of the line that ends in this comment.
proc lineOf {comment} {expr {[lsearch [split $::annotatedText \n] "*// $comment"] + 1}}

# Builds ./NAME from NAME.c, after changing its text by the map.
proc buildAnnotated {name {map {}} {compiler gcc}} {
    exec $compiler -O2 -gdwarf-5 [writeFile $name.c [string map $map $::annotatedText]] -o $name
    return ./$name
}

proc annotation {recording args} {exec $::pleat report $recording --source {*}$args}

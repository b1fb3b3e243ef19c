// main.call -> outer (C) -> spin (C), and as long in outer -> main.back -> main.mix.
package main

/*
void outer(void);
*/
import "C"
import "time"

var state uint64

//go:noinline
func mix() {
	x := state
	for i := 0; i < 1000000; i++ {
		x = x*6364136223846793005 + 1
	}
	state = x
}

//export back
func back() {
	mix()
	state++
}

//go:noinline
func call() { C.outer() }

func main() {
	for start := time.Now(); time.Since(start) < 600*time.Millisecond; {
		call()
	}
}

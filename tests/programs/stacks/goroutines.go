// The argument chooses the work, which lasts half a second.
package main

import (
	"os"
	"syscall"
	"time"
)

var state uint64
var kept [][]*uint64

//go:noinline
func mix(n int) {
	x := state
	for i := 0; i < n; i++ {
		x = x*6364136223846793005 + 1
	}
	state = x
}

//go:noinline
func batch() {
	mix(1000000)
	state++
}

//go:noinline
func allocate() {
	kept = append(kept[len(kept)/100:], make([]*uint64, 5000))
	for i := 0; i < 100; i++ {
		state += uint64(time.Now().Nanosecond())
	}
}

//go:noinline
func await() {
	var ends [2]int
	syscall.Pipe(ends[:])
	time.AfterFunc(500*time.Millisecond, func() { syscall.Close(ends[1]) })
	syscall.Read(ends[0], make([]byte, 1))
}

func main() {
	work := map[string]func(){"leaf": batch, "collector": allocate, "blocked": await}[os.Args[1]]
	for start := time.Now(); time.Since(start) < 500*time.Millisecond; {
		work()
	}
}

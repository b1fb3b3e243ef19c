// What: goroutines whose stacks grow and move inside a probed function, under preemption and collection
// Build: GOCACHE={dir}/cache go build -o {exe} {src}
// Probe: main.descend 400080
// Exit: 0
package main

import (
	"fmt"
	"runtime"
)

//go:noinline
func descend(depth int) int {
	var padding [16]int
	padding[depth%16] = depth
	if depth == 0 {
		runtime.GC()
		return 0
	}
	return descend(depth-1) + padding[depth%16]
}

func main() {
	results := make(chan int)
	for i := 0; i < 80; i++ {
		go func() { results <- descend(5000) }()
	}
	sum := 0
	for i := 0; i < 80; i++ {
		sum += <-results
	}
	fmt.Println(sum)
}

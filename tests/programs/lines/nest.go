// Two loops around a function that is inlined.
package main

import "os"

func step(x uint64) uint64 {
	return (x+1234567890123456789)/(x&255|3)/(x&15|1)/(x&7|1) ^ 5 // hot
}

//go:noinline
func churn(x uint64, rounds uint64) uint64 {
	for j := uint64(0); j < rounds; j++ { // outer
		for i := uint64(0); i < rounds; i++ { // inner
			x = step(x)
		}
		x ^= j
	}
	return x
}

func main() {
	println(churn(1, 4500+uint64(len(os.Args))))
}

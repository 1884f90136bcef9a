// Goroutines make system calls at every depth of their stacks, which start at 2 KiB and lie side by
// side. A monitor that used those stacks would overwrite a neighbour's frames and change the sum.
package main

import (
	"fmt"
	"runtime"
	"syscall"
)

const goroutines = 2000

func descend(depth, seed int) int {
	var frame [8]int
	for i := range frame {
		frame[i] = seed + i
	}
	syscall.Getppid()
	sum := 0
	if depth > 0 {
		sum = descend(depth-1, seed+1)
	} else {
		runtime.Gosched()
	}
	for _, value := range frame {
		sum += value
	}
	return sum
}

func main() {
	sums := make(chan int)
	for i := 0; i < goroutines; i++ {
		go func(i int) { sums <- descend(i%40, i) }(i)
	}
	total := 0
	for i := 0; i < goroutines; i++ {
		total += <-sums
	}
	fmt.Println(total)
}

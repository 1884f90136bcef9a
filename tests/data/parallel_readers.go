// Goroutines, each on a thread of its own, read index.html a hundred times between them.
package main

import (
	"fmt"
	"os"
	"runtime"
)

const readers, reads = 4, 25

func read(sizes chan<- int) {
	runtime.LockOSThread()
	for i := 0; i < reads; i++ {
		page, err := os.ReadFile("index.html")
		if err != nil {
			panic(err)
		}
		sizes <- len(page)
	}
}

func main() {
	sizes := make(chan int)
	for i := 0; i < readers; i++ {
		go read(sizes)
	}
	total := 0
	for i := 0; i < readers*reads; i++ {
		total += <-sizes
	}
	fmt.Println(total)
}

// Serves index.html on the given port until stdin ends.
package main

import (
	"io"
	"log"
	"net/http"
	"os"
)

func serve(response http.ResponseWriter, _ *http.Request) {
	page, err := os.ReadFile("index.html")
	if err != nil {
		log.Fatal(err)
	}
	response.Write(page)
}

func main() {
	go func() {
		log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[1], http.HandlerFunc(serve)))
	}()
	io.Copy(io.Discard, os.Stdin)
}

// A server whose threads share Go's netpoller. Usage: no_loop PORT
package main

import (
	"net"
	"os"
)

func main() {
	listener, _ := net.Listen("tcp", "127.0.0.1:"+os.Args[1])
	for {
		connection, _ := listener.Accept()
		go connection.Close()
	}
}

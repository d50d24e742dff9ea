// Shop serves quick requests, and a few that are each slow for a reason of their own.
package main

import (
	"context"
	"io"
	"log"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/etw/etw"
	"github.com/etw/etw/provider"
)

type request struct{ Path string }

var (
	shop     = provider.Register("Test-Shop")
	requests = provider.NewActivity[request, struct{}](shop, "Request", etw.Descriptor{})
	queries  = provider.NewActivity[struct{}, struct{}](shop, "Query", etw.Descriptor{})
	missed   = provider.NewEvent[struct{}](shop, "CacheMiss", etw.Descriptor{})
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func serve(path string, handle func(context.Context)) {
	ctx := requests.Start(context.Background(), request{path})
	handle(ctx)
	requests.Stop(ctx, struct{}{})
}

func query(ctx context.Context, takes time.Duration) {
	ctx = queries.Start(ctx, struct{}{})
	time.Sleep(takes)
	queries.Stop(ctx, struct{}{})
}

func lockedFile() *os.File {
	file, err := os.Create("stock.lock")
	check(err)
	check(syscall.Flock(int(file.Fd()), syscall.LOCK_EX))
	return file
}

func restock(lock *os.File) {
	time.Sleep(600 * time.Millisecond)
	check(syscall.Flock(int(lock.Fd()), syscall.LOCK_UN))
}

func reserveStock(context.Context) {
	go restock(lockedFile())
	check(lockedFile().Close())
}

func render(context.Context) {
	for began := time.Now(); time.Since(began) < 200*time.Millisecond; {
		for i := 0; i < 1e5; i++ {
		}
	}
}

func save(context.Context) {
	file, err := os.Create("orders.db")
	check(err)
	for range 16 {
		_, err = file.Write(make([]byte, 4096))
		check(err)
	}
	check(file.Sync())
	check(file.Close())
}

func pay(context.Context) {
	bank, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	go func() {
		conn, err := bank.Accept()
		check(err)
		_, err = io.ReadFull(conn, make([]byte, 300))
		check(err)
		time.Sleep(50 * time.Millisecond)
		_, err = conn.Write(make([]byte, 20))
		check(err)
	}()
	conn, err := net.Dial("tcp", bank.Addr().String())
	check(err)
	_, err = conn.Write(make([]byte, 300))
	check(err)
	_, err = io.ReadFull(conn, make([]byte, 20))
	check(err)
}

func main() {
	for range 94 {
		serve("/", func(ctx context.Context) { query(ctx, 0) })
	}
	serve("/checkout", reserveStock)
	serve("/search", func(ctx context.Context) { query(ctx, 300*time.Millisecond) })
	serve("/price", func(ctx context.Context) {
		missed.WriteContext(ctx, struct{}{})
		time.Sleep(250 * time.Millisecond)
		query(ctx, 0)
	})
	serve("/catalog", render)
	serve("/save", save)
	serve("/pay", pay)
}

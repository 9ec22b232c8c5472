package serve

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"chorus/bench/must"
)

// A load is requests that are ready to send, since the clients share the server's cores.
type load struct {
	url, address string
	requests     [][]byte
	want         []string
}

func newLoad(url string, lines []string) *load {
	l := &load{url: url, address: strings.TrimPrefix(url, "http://")}
	var languages []struct {
		Code    string
		Targets []string
	}
	must.Do(json.Unmarshal(l.get("/languages"), &languages))
	for _, line := range lines {
		body := must.Get(json.Marshal(map[string]string{"q": line, "source": languages[0].Code, "target": languages[0].Targets[0]}))
		l.requests = append(l.requests, fmt.Appendf(nil,
			"POST /translate HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", l.address, len(body), body))
	}
	return l
}

func (l *load) get(path string) []byte {
	response := must.Get(http.Get(l.url + path))
	body, err := io.ReadAll(response.Body)
	return must.Get(body, errors.Join(err, response.Body.Close()))
}

func (l *load) metrics() map[string]float64 {
	values := map[string]float64{}
	for line := range strings.Lines(string(l.get("/metrics"))) {
		name, number, _ := strings.Cut(strings.TrimSpace(line), " ")
		if value, err := strconv.ParseFloat(number, 64); err == nil {
			values[name] = value
		}
	}
	return values
}

// A client has one connection to the server.
type client struct {
	*load
	connection net.Conn
	answers    *bufio.Reader
}

// runClients has n clients work at once.
func (l *load) runClients(n int, work func(client)) error {
	var group errgroup.Group
	for range n {
		group.Go(func() error {
			return must.Catch(func() {
				connection := must.Get(net.Dial("tcp", l.address))
				defer func() { _ = connection.Close() }()
				work(client{l, connection, bufio.NewReader(connection)})
			})
		})
	}
	return group.Wait()
}

// send sends sentence i and checks the answer. It returns false if the server was too busy.
func (c client) send(i int) (answered bool) {
	must.Get(c.connection.Write(c.requests[i]))
	response := must.Get(http.ReadResponse(c.answers, nil))
	body := must.Get(io.ReadAll(response.Body))
	if response.StatusCode == http.StatusTooManyRequests && response.Header.Get("Retry-After") != "" {
		return false
	}
	var answer struct{ TranslatedText string }
	if response.StatusCode != http.StatusOK || json.Unmarshal(body, &answer) != nil || answer.TranslatedText != c.want[i] {
		must.Failf("got %s with %s, want %q", response.Status, body, c.want[i])
	}
	return true
}

// sendEachOnce returns the latency of each sentence.
func (l *load) sendEachOnce(clients int) []time.Duration {
	latencies := make([]time.Duration, len(l.requests))
	var sent atomic.Int64
	must.Do(l.runClients(clients, func(c client) {
		for i := int(sent.Add(1)) - 1; i < len(l.requests); i = int(sent.Add(1)) - 1 {
			start := time.Now()
			if !c.send(i) {
				must.Failf("a request was refused with 429")
			}
			latencies[i] = time.Since(start)
		}
	}))
	return latencies
}

// overload has more clients than the queue holds, who wait far less than Retry-After asks.
func (b *bench) overload(l *load) {
	const periods, samples, retry = 6, 10, 50 * time.Millisecond
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	var sent, answered, refused atomic.Int64
	ended := make(chan error, 1)
	go func() {
		ended <- l.runClients(b.flood, func(c client) {
			for ctx.Err() == nil {
				if c.send(int(sent.Add(1)) % len(l.requests)) {
					answered.Add(1)
				} else {
					refused.Add(1)
					time.Sleep(retry)
				}
			}
		})
	}()

	fmt.Printf("| Overload by %d clients, until | Answered so far | Refused with 429 | Server's peak RSS in the period |\n|---|--:|--:|--:|\n", b.flood)
	start := time.Now()
	for range periods {
		peak := 0.0
		for range samples {
			time.Sleep(b.floodTime / periods / samples)
			peak = max(peak, l.metrics()["process_resident_memory_bytes"])
		}
		fmt.Printf("| %.0f s | %d | %d | %.0f MiB |\n", time.Since(start).Seconds(), answered.Load(), refused.Load(), peak/(1<<20))
	}
	stop()
	must.Do(<-ended)
	if refused.Load() == 0 {
		must.Failf("no request was refused, so that was no overload: raise -overload-clients")
	}
}

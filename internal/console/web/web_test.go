package web

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"regexp"
	"strings"
	"testing"

	"chorus/messages"
)

// echo answers with the request, and keeps the endpoints that were called.
type echo struct {
	called []string
	err    error
}

func (e *echo) Call(_ context.Context, endpoint string, request, response any) error {
	e.called = append(e.called, endpoint)
	text, err := json.Marshal(request)
	return errors.Join(err, json.Unmarshal(text, response), e.err)
}

// ask makes a request as the page would, but for one header.
func ask(caller messages.AdminCaller, methodAndPath, body, header, value string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(methodAndPath, " ")
	request := httptest.NewRequest(method, path, strings.NewReader(body))
	request.Header = http.Header{"Host": {"127.0.0.1:8080"}, "Authorization": {"Bearer SECRET"}}
	request.Header.Set(header, value)
	request.Host = request.Header.Get("Host")
	recorder := httptest.NewRecorder()
	(&Server{address: netip.MustParseAddrPort("127.0.0.1:8080"), token: "SECRET"}).handler(caller).ServeHTTP(recorder, request)
	return recorder
}

func TestGuards(t *testing.T) {
	for _, c := range []struct {
		request, header, value string
		want                   int
	}{
		{"POST /api/stop", "Origin", "http://127.0.0.1:8080", 200},
		{"GET /api/status", "Host", "localhost:8080", 200},
		{"GET /api/status", "Authorization", "", 401},
		{"GET /api/status?token=SECRET", "Authorization", "", 401},
		{"POST /api/stop", "Authorization", "Bearer ", 401},
		{"POST /api/stop", "Authorization", "Bearer SECRE", 401},
		{"POST /api/stop", "Authorization", "Bearer SECRETS", 401},
		{"POST /api/stop", "Authorization", "SECRET", 401},
		{"POST /api/stop", "Origin", "http://other.example", 403},
		{"POST /api/stop", "Origin", "http://127.0.0.1:8081", 403},
		{"POST /api/stop", "Origin", "null", 403},
		{"GET /api/status", "Origin", "http://other.example", 403},
		{"GET /api/status", "Host", "rebound.example:8080", 403},
		{"GET /api/status", "Host", "localhost.other.example:8080", 403},
		{"GET /api/status", "Host", "127.0.0.1", 403},
		{"GET /", "Host", "rebound.example:8080", 403},
		{"GET /api/stop", "Origin", "", 405},
		{"GET /api/pause", "Origin", "", 405},
		{"OPTIONS /api/kill", "Origin", "", 405},
		{"POST /api/other", "Origin", "", 404},
	} {
		caller := &echo{}
		got := ask(caller, c.request, "{}", c.header, c.value)
		if got.Code != c.want || (len(caller.called) > 0) != (c.want == 200) || strings.Contains(got.Body.String(), "SECRET") {
			t.Errorf("%+v: got %d %q, having called %v", c, got.Code, got.Body, caller.called)
		}
	}
}

func TestRequestsAndRefusalsArePassedOn(t *testing.T) {
	caller := &echo{}
	if got := ask(caller, "POST /api/kill", `{"actor":"shard-0-0"}`, "Origin", ""); got.Body.String() != `{"actor":"shard-0-0"}` || caller.called[0] != "kill" {
		t.Errorf("got %q from %v", got.Body, caller.called)
	}
	for _, body := range []string{"", "{", `"` + strings.Repeat("x", maxRequestBytes) + `"`} {
		if got := ask(caller, "POST /api/translate", body, "Origin", ""); got.Code != 400 || len(caller.called) != 1 {
			t.Errorf("a body of %d bytes got %d", len(body), got.Code)
		}
	}
	got := ask(&echo{err: errors.New("<b>no run</b>")}, "POST /api/pause", "{}", "Origin", "")
	if got.Code != 502 || got.Body.String() != "<b>no run</b>\n" || !strings.HasPrefix(got.Header().Get("Content-Type"), "text/plain") {
		t.Errorf("a refusal came as %d %q %v", got.Code, got.Body, got.Header())
	}
}

func TestThePageNeedsNothingFromElsewhere(t *testing.T) {
	index := ask(&echo{}, "GET /", "", "Authorization", "")
	if index.Code != 200 || !strings.HasPrefix(index.Header().Get("Content-Security-Policy"), "default-src 'none';") {
		t.Errorf("got %d %v", index.Code, index.Header())
	}
	files, err := fs.Glob(page, "page/*.*s")
	if err != nil || len(files) == 0 {
		t.Fatal(files, err)
	}
	forbidden := regexp.MustCompile(`https?://[^"' ]*|innerHTML|outerHTML|insertAdjacentHTML|@import`)
	for _, file := range files {
		got := ask(&echo{}, "GET /"+file, "", "Authorization", "")
		if found := forbidden.FindString(strings.ReplaceAll(got.Body.String(), "http://www.w3.org/2000/svg", "")); got.Code != 200 || found != "" {
			t.Errorf("%s: got %d, with %q", file, got.Code, found)
		}
	}
}

func TestListensOnLoopbackAlone(t *testing.T) {
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0", "192.0.2.1:0", "other.example:0", "127.0.0.1", ""} {
		if _, err := Listen(address); err == nil || !strings.Contains(err.Error(), "give a loopback address") {
			t.Errorf("%q: got %v", address, err)
		}
	}
	tokens := map[string]bool{}
	for _, address := range []string{"127.0.0.1:0", "localhost:0"} {
		server, err := Listen(address)
		if err != nil {
			t.Fatal(err)
		}
		defer server.Close()
		if !regexp.MustCompile(`^http://127\.0\.0\.1:[1-9]\d*/#\w{26,}$`).MatchString(server.Link()) || tokens[server.token] {
			t.Errorf("%q: the link is %s", address, server.Link())
		}
		tokens[server.token] = true
		if _, err := Listen(server.address.String()); err == nil || !strings.Contains(err.Error(), "choose another port") {
			t.Errorf("a port in use gave %v", err)
		}
	}
}

package serve

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// An apiKey is the hash of a key, so that comparing tells nothing of its length. It is nil if there is no key.
type apiKey []byte

func newAPIKey(key string) apiKey {
	if key == "" {
		return nil
	}
	sum := sha256.Sum256([]byte(key))
	return sum[:]
}

// check takes the api_key parameter, or else a bearer token. The statuses are LibreTranslate's.
func (k apiKey) check(r *http.Request, given string) error {
	if token, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); isBearer && given == "" {
		given = token
	}
	switch {
	case k == nil:
		return nil
	case given == "":
		return invalidf("this server needs an API key: send it as api_key, or as Authorization: Bearer KEY")
	case subtle.ConstantTimeCompare(k, newAPIKey(given)) != 1:
		return refusalf(http.StatusForbidden, "Invalid API key")
	}
	return nil
}

func (k apiKey) require(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := k.check(r, ""); err != nil {
			refuse(w, err)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// guard lets in web pages if they must know a key, and keeps them all out if there is none.
func (k apiKey) guard(next http.Handler) http.Handler {
	if k == nil {
		return localProgramsOnly(next)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", "*")
		if r.Method != http.MethodOptions {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Access-Control-Allow-Headers", "Authorization, Content-Type")
		w.WriteHeader(http.StatusNoContent)
	})
}

// localProgramsOnly refuses pages' requests, and names that have been rebound to loopback.
// Any port will do, so that a tunnel works.
func localProgramsOnly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch host := (&url.URL{Host: r.Host}).Hostname(); {
		case !strings.EqualFold(host, "localhost") && !net.ParseIP(host).IsLoopback():
			refuse(w, refusalf(http.StatusForbidden, "with no API key, this server answers only as localhost or a loopback address: start it with --api-key-file"))
		case r.Header.Get("Origin") != "":
			refuse(w, refusalf(http.StatusForbidden, "with no API key, this server answers no web page: start it with --api-key-file"))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

package connect

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	defaultPort = "15002"
	// shortestSecret keeps a header such as retries=1 from masking every 1 in a message.
	shortestSecret = 6
)

// address is a parsed connection string, sc://HOST[:PORT][/;NAME=VALUE...].
type address struct {
	hostPort    string
	tls         bool
	user, agent string
	patience    time.Duration // for how long a request that makes no progress is tried again
	headers     []string      // names and values in turn
	secrets     []string
}

// Check reports what is wrong with a connection string, without quoting it.
func Check(remote string) error {
	_, err := parseAddress(remote)
	return err
}

// parseAddress never quotes the string in an error, as any part of a malformed one may be a token.
func parseAddress(remote string) (address, error) {
	server, parameters, _ := strings.Cut(remote, ";")
	u, err := url.Parse(strings.TrimSuffix(server, "/"))
	if err != nil || u.Scheme != "sc" || u.Hostname() == "" || *u != (url.URL{Scheme: "sc", Host: u.Host}) {
		return address{}, errors.New("a Spark connection string looks like sc://HOST:PORT, with any parameters after it as /;NAME=VALUE")
	}
	a := address{hostPort: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPort)), user: "unshuffle", agent: "unshuffle", patience: time.Minute}
	for parameter := range strings.SplitSeq(parameters, ";") {
		if parameter == "" {
			continue
		}
		name, escaped, paired := strings.Cut(parameter, "=")
		value, err := url.PathUnescape(escaped)
		if !paired || err != nil {
			return address{}, errors.New("each parameter of a Spark connection string is NAME=VALUE, with the value URL-encoded")
		}
		switch name = strings.ToLower(name); name {
		case "use_ssl":
			a.tls = a.tls || strings.EqualFold(value, "true")
		case "user_id":
			a.user = value
		case "user_agent":
			a.agent = value
		case "retry_seconds":
			seconds, err := strconv.ParseUint(value, 10, 31)
			if err != nil {
				return address{}, errors.New("retry_seconds in a Spark connection string is a whole number, 0 or more")
			}
			a.patience = time.Duration(seconds) * time.Second
		case "session_id":
			return address{}, errors.New("a Spark connection string cannot have a session_id: each query changes settings, so it takes a session of its own")
		case "token":
			// As in Spark's own clients, a token leaves the machine only under TLS.
			a.tls = a.tls || !isLoopback(u.Hostname())
			a.headers, a.secrets = append(a.headers, "authorization", "Bearer "+value), append(a.secrets, value)
		default:
			if a.headers = append(a.headers, name, value); len(value) >= shortestSecret {
				a.secrets = append(a.secrets, value)
			}
		}
	}
	return a, nil
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

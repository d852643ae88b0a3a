// Package connect is a small client of Spark Connect. Spark's own Go client buffers whole results, drops
// metrics, and neither interrupts a job nor releases a session, so this one speaks the protocol directly.
package connect

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

const (
	service        = "/spark.connect.SparkConnectService/"
	connectTimeout = 10 * time.Second
	closeTimeout   = 10 * time.Second
)

// Session is a Spark session of our own. Its methods, other than Close, may be called from several goroutines.
type Session struct {
	address
	conn     *grpc.ClientConn
	id       string
	answered atomic.Bool // whether the server has ever replied
	// serverID is the server's own id for the session. Sending it back makes a server that has restarted refuse
	// the request, where it would otherwise run it in a new session without our settings.
	serverID atomic.Pointer[string]
}

// Open starts a session with the given settings. The caller closes it.
func Open(ctx context.Context, remote string, settings []Setting) (*Session, error) {
	a, err := parseAddress(remote)
	if err != nil {
		return nil, err
	}
	transport := insecure.NewCredentials()
	if a.tls {
		transport = credentials.NewTLS(&tls.Config{})
	}
	conn, err := grpc.NewClient("passthrough:///"+a.hostPort,
		grpc.WithTransportCredentials(transport),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: firstWait, Multiplier: 1.6, Jitter: 0.2, MaxDelay: longestWait},
			MinConnectTimeout: connectTimeout,
		}),
		// The server takes a third ping in a row with nothing sent between for abuse, but it answers a query at least every two minutes.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: time.Minute, Timeout: 20 * time.Second}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err != nil {
		return nil, fmt.Errorf("cannot reach Spark at %s: %w", a.hostPort, err)
	}
	s := &Session{address: a, conn: conn, id: uuid.NewString()}
	if err := s.configure(ctx, settings); err != nil {
		_ = s.Close() // it most likely fails in the same way
		return nil, err
	}
	return s, nil
}

// Close interrupts whatever the session still runs, and releases it with its views and settings.
func (s *Session) Close() error {
	if s.conn.GetState() != connectivity.Ready && !s.answered.Load() {
		return s.conn.Close()
	}
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_, interruptErr := s.callWith(ctx, retrier{patience: briefPatience}, "Interrupt", object{"interrupt_type": "INTERRUPT_TYPE_ALL"})
	_, releaseErr := s.callWith(ctx, retrier{patience: briefPatience}, "ReleaseSession", object{})
	return errors.Join(cmp.Or(interruptErr, releaseErr), s.conn.Close())
}

// CreateView names a relation for the session's queries.
func (s *Session) CreateView(ctx context.Context, name string, r Relation) error {
	return s.command(ctx, object{"create_dataframe_view": object{"input": r.body, "name": name, "replace": true}})
}

// WriteParquet stores a relation in a new folder, with a subfolder COLUMN=VALUE for each value of any columns given.
func (s *Session) WriteParquet(ctx context.Context, r Relation, folder string, columns ...string) error {
	return s.command(ctx, object{"write_operation": object{
		"input": r.body, "source": "parquet", "path": folder, "mode": "SAVE_MODE_ERROR_IF_EXISTS", "partitioning_columns": columns,
	}})
}

// InputFiles lists the files that a relation reads, as URLs.
func (s *Session) InputFiles(ctx context.Context, r Relation) ([]string, error) {
	response, err := s.call(ctx, "AnalyzePlan", object{"input_files": object{"plan": object{"root": r.body}}})
	if err != nil {
		return nil, err
	}
	list := field(response, "input_files", "files").List()
	files := make([]string, list.Len())
	for i := range files {
		files[i] = list.Get(i).String()
	}
	return files, nil
}

// Query starts a query, which runs until it is read to its end or ctx is cancelled.
func (s *Session) Query(ctx context.Context, r Relation) (*Execution, error) {
	return s.execute(ctx, object{"root": r.body})
}

func (s *Session) command(ctx context.Context, command object) error {
	e, err := s.execute(ctx, object{"command": command})
	for err == nil {
		_, err = e.Next()
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (s *Session) request(method string, body object) (proto.Message, error) {
	body["session_id"], body["user_context"], body["client_type"] = s.id, object{"user_id": s.user}, s.agent
	if id := s.serverID.Load(); id != nil && method != "ReleaseSession" { // which has no such field
		body["client_observed_server_side_session_id"] = *id
	}
	return body.message(method + "Request")
}

func (s *Session) retrier() retrier {
	if s.answered.Load() {
		return retrier{patience: s.patience}
	}
	return retrier{patience: min(s.patience, briefPatience)}
}

// call sends a request that does no harm if it arrives twice.
func (s *Session) call(ctx context.Context, method string, body object) (protoreflect.Message, error) {
	return s.callWith(ctx, s.retrier(), method, body)
}

func (s *Session) callWith(ctx context.Context, retry retrier, method string, body object) (protoreflect.Message, error) {
	request, err := s.request(method, body)
	if err != nil {
		return nil, err
	}
	response, err := NewMessage(method + "Response")
	if err != nil {
		return nil, err
	}
	for {
		if err = s.conn.Invoke(metadata.AppendToOutgoingContext(ctx, s.headers...), service+method, request, response); err == nil {
			break
		}
		if !retry.again(ctx, err) {
			return nil, s.explain(ctx, err)
		}
	}
	s.answered.Store(true)
	if id := field(response.ProtoReflect(), "server_side_session_id").String(); id != "" {
		s.serverID.CompareAndSwap(nil, &id)
	}
	return response.ProtoReflect(), nil
}

// refusal is an error of a server that understood the request.
type refusal struct{ error }

func isRefusal(err error) bool {
	_, ok := errors.AsType[refusal](err)
	return ok
}

// explain turns an error of gRPC into one short line, with no secret in it.
func (s *Session) explain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	st := status.Convert(err)
	message := st.Message()
	for _, secret := range s.secrets {
		if secret != "" {
			message = strings.ReplaceAll(message, secret, "***")
		}
	}
	switch st.Code() {
	case codes.Unavailable:
		// gRPC wraps the cause in several layers of its own words.
		cause := strings.Trim(message[strings.LastIndex(message, ":")+1:], ` "`)
		if s.answered.Load() {
			return fmt.Errorf("lost the connection to Spark at %s: %s", s.hostPort, brief(cause))
		}
		return fmt.Errorf("cannot reach Spark at %s: %s", s.hostPort, brief(cause))
	case codes.Unauthenticated, codes.PermissionDenied:
		err := fmt.Errorf("the Spark server at %s refused the credentials: %s", s.hostPort, brief(message))
		if st.Code() == codes.PermissionDenied {
			return refusal{err}
		}
		return err
	case codes.Unimplemented:
		return fmt.Errorf("the server at %s does not speak Spark Connect 4: %s", s.hostPort, brief(message))
	}
	return refusal{fmt.Errorf("on Spark: %s", brief(message))}
}

// advice matches where Spark goes on to name settings and functions that a plan cannot use, or to quote the query.
var advice = regexp.MustCompile(`(?s)\s*(\n|SQLSTATE: |Use .try_|If necessary set|If necessary, set|Correct the value as per).*`)

func brief(message string) string {
	const limit = 400
	message = advice.ReplaceAllString(strings.TrimSpace(message), "")
	if len(message) > limit {
		return strings.ToValidUTF8(message[:limit], "") + "…"
	}
	return message
}

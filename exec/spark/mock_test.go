package spark_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/unshuffle-go/unshuffle/exec/spark/internal/connect"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column/columntest"
)

// mock is a Spark Connect server on loopback. It accepts every request, and answers queries with a test's function.
type mock struct {
	remote string
	answer func(ctx context.Context, send func(response string) error) error

	// refuse, if set, may fail any request.
	refuse func(r request) error

	mu       sync.Mutex
	requests []request
}

type request struct {
	method        string
	headers       metadata.MD
	Session       string `json:"sessionId"`
	ServerSession string `json:"clientObservedServerSideSessionId"`
	Operation     struct {
		Set struct{ Pairs []struct{ Key string } }
		Get struct{ Keys []string }
	}
	Plan struct {
		Root    json.RawMessage
		Command struct {
			CreateDataframeView struct {
				Input struct{ LocalRelation struct{ Data []byte } }
			}
		}
	}
}

func newMock(t *testing.T, answer func(ctx context.Context, send func(response string) error) error) *mock {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	m := &mock{remote: "sc://" + listener.Addr().String(), answer: answer}
	server := grpc.NewServer(grpc.UnknownServiceHandler(m.serve))
	go func() { _ = server.Serve(listener) }() // it ends with Stop
	t.Cleanup(server.Stop)
	return m
}

func (m *mock) serve(_ any, stream grpc.ServerStream) error {
	method, _ := grpc.MethodFromServerStream(stream)
	r := request{method: path.Base(method)}
	r.headers, _ = metadata.FromIncomingContext(stream.Context())
	message := must(connect.NewMessage(r.method + "Request"))
	if err := stream.RecvMsg(message); err != nil {
		return err
	}
	if err := json.Unmarshal(must(protojson.Marshal(message)), &r); err != nil {
		return err
	}
	m.mu.Lock()
	m.requests = append(m.requests, r)
	m.mu.Unlock()
	send := func(text string) error {
		response := must(connect.NewMessage(strings.Replace(r.method, "ReattachExecute", "ExecutePlan", 1) + "Response"))
		if err := protojson.Unmarshal([]byte(text), response); err != nil {
			return err
		}
		return stream.SendMsg(response)
	}
	if m.refuse != nil {
		if err := m.refuse(r); err != nil {
			return err
		}
	}
	switch r.method {
	case "Config":
		return send(`{"serverSideSessionId": "first", "pairs": [{"value": "true"}]}`)
	case "ExecutePlan", "ReattachExecute":
		if r.Plan.Root != nil || r.method == "ReattachExecute" {
			if err := m.answer(stream.Context(), send); err != nil {
				return err
			}
		}
		return send(`{"resultComplete": {}}`)
	}
	return send("{}")
}

func (m *mock) received() []request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// lastSent returns the rows of the last view that came with its own.
func (m *mock) lastSent(t *testing.T) []string {
	for _, r := range slices.Backward(m.received()) {
		if data := r.Plan.Command.CreateDataframeView.Input.LocalRelation.Data; data != nil {
			return rowsOf(t, must(ipc.NewReader(bytes.NewReader(data))))
		}
	}
	return nil
}

// expectReleased checks that one session was used, and that its last requests interrupted and released it.
func (m *mock) expectReleased(t *testing.T) {
	t.Helper()
	var methods []string
	all := m.received()
	for _, r := range all {
		if methods = append(methods, r.method); r.Session != all[0].Session {
			t.Errorf("%s is for another session", r.method)
		}
	}
	if len(methods) < 3 || methods[0] != "Config" || !slices.Equal(methods[len(methods)-2:], []string{"Interrupt", "ReleaseSession"}) {
		t.Errorf("the server received %v", methods)
	}
}

func ipcStream(columns ...arrow.Array) []byte {
	batch := columntest.Batch(columns...)
	defer batch.Release()
	var stream bytes.Buffer
	writer := ipc.NewWriter(&stream, ipc.WithSchema(batch.Schema()))
	if err := errors.Join(writer.Write(batch), writer.Close()); err != nil {
		panic(err)
	}
	return stream.Bytes()
}

func batchResponse(stream []byte) string {
	return `{"arrowBatch": {"data": ` + string(must(json.Marshal(stream))) + `}}`
}

package files_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/laketest"
	"github.com/unshuffle-go/unshuffle/internal/shell/interp"
	"github.com/unshuffle-go/unshuffle/internal/slow"
)

const accessKey, secretKey = "test-key", "test-secret-value"

// fakeS3 serves the bucket "lake" on loopback, in pages of three keys.
type fakeS3 struct {
	t       *testing.T
	backend *s3mem.Backend
	url     string

	mu       sync.Mutex
	requests []string
	sent     int
	// fault, if set, may answer in place of the server. It is given the answer that would have been sent.
	fault func(w http.ResponseWriter, r *http.Request, answer *httptest.ResponseRecorder) (answered bool)
}

// startS3 also makes the server the only address that the process can reach, and its keys the only ones that it can find.
func startS3(t *testing.T) *fakeS3 {
	s := &fakeS3{t: t, backend: s3mem.New()}
	ok(t, s.backend.CreateBucket("lake"))
	handler := gofakes3.New(s.backend).Server()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("list-type") {
			r.URL.RawQuery = "max-keys=3&" + r.URL.RawQuery
		}
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, r)
		s.mu.Lock()
		s.requests, s.sent = append(s.requests, r.Method+" "+r.URL.Path+" "+r.Header.Get("Authorization")), s.sent+answer.Body.Len()
		fault := s.fault
		s.mu.Unlock()
		if fault == nil || !fault(w, r, answer) {
			send(w, answer, answer.Body.Len())
		}
	}))
	t.Cleanup(server.Close)

	standard, standardClient := http.DefaultTransport, http.DefaultClient.Transport
	t.Cleanup(func() { http.DefaultTransport, http.DefaultClient.Transport = standard, standardClient })
	http.DefaultTransport = &http.Transport{DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		if address != server.Listener.Addr().String() {
			t.Errorf("the test tried to reach %s", address)
			return nil, fs.ErrPermission
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}}
	http.DefaultClient.Transport = http.DefaultTransport
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	home := t.TempDir()
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": server.URL, "AWS_ACCESS_KEY_ID": accessKey, "AWS_SECRET_ACCESS_KEY": secretKey, "AWS_EC2_METADATA_SERVICE_ENDPOINT": server.URL,
		"AWS_CONFIG_FILE": filepath.Join(home, "config"), "AWS_SHARED_CREDENTIALS_FILE": filepath.Join(home, "credentials"),
	} {
		t.Setenv(name, value)
	}
	s.url = server.URL
	return s
}

// send sends an answer's headers, and the first bytes of its body.
func send(w http.ResponseWriter, answer *httptest.ResponseRecorder, bytes int) {
	for name, values := range answer.Header() {
		w.Header()[name] = values
	}
	if answer.Header().Get("Content-Range") != "" && answer.Code == http.StatusOK {
		answer.Code = http.StatusPartialContent
	}
	if answer.Body.Len() > 0 {
		w.Header().Set("Content-Length", strconv.Itoa(answer.Body.Len()))
	}
	w.WriteHeader(answer.Code)
	_, _ = w.Write(answer.Body.Bytes()[:bytes]) // the client may have gone
}

func refuse(w http.ResponseWriter, status int, code, message string) bool {
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%s</Message></Error>", code, message)
	return true
}

func (s *fakeS3) put(key string, data []byte) {
	must(s.backend.PutObject("lake", key, map[string]string{"Last-Modified": time.Now().UTC().Format(http.TimeFormat)}, bytes.NewReader(data), int64(len(data)), nil))
}

func (s *fakeS3) upload(dir, prefix string) {
	ok(s.t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			s.put(prefix+name, must(os.ReadFile(filepath.Join(dir, name))))
		}
		return err
	}))
}

// take returns the requests, and the bytes sent, since it was last called.
func (s *fakeS3) take() (requests string, sent int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests, sent, s.requests, s.sent = strings.Join(s.requests, "\n"), s.sent, nil, 0
	return requests, sent
}

func (s *fakeS3) inject(fault func(http.ResponseWriter, *http.Request, *httptest.ResponseRecorder) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fault
}

var sevenFolders = []string{"k=a b", "k=a%2Fb", "k=c+d", "k=e", "k=e", "k=f", "k=é"}

func TestS3Tables(t *testing.T) {
	server := startS3(t)
	delta, _ := deltaTable(t)
	server.upload(delta, "delta/")
	server.upload(treeOf(t, sevenFolders...), "hive/")
	server.put("hive/t/_SUCCESS", nil)
	server.put("hive/t/k=e", nil)
	server.put("text/a.csv", []byte("n,m\n1,x\n"))
	iceberg, written := t.TempDir(), t.TempDir()
	laketest.Iceberg(t, iceberg, icebergSchema, nil, manifestOf(t, specOf(0, buckets(4))))
	server.upload(iceberg, "iceberg/")
	laketest.Start(t, written, "table v (k int64) values (1), (2), (3); scan v | repartition hash(k) into 3 | write 'w';")
	server.upload(written, "")

	s := laketest.Start(t, "", `table hive from 's3://lake/hive/t/'; table delta from 's3://lake/delta/t'; table iceberg from 's3://lake/iceberg';
		table some from 's3://lake/hive/t/k=e/*.parquet'; table text from 's3://lake/text/a.csv'; table w from 's3://lake/w';`)
	s.Want("scan hive", "0,a b 1,a/b 2,c+d 3,e 4,e 5,f 6,é")
	s.Want("scan some", "3 4")
	s.Want("scan text", "1,x")
	s.Want("scan iceberg | aggregate count(*), sum(id)", "24,276")
	want(t, s.Described("w", "layout"), "hash(k) into 3")
	server.take()
	s.Want("scan delta | filter n = 2", "x,2")
	if requests, _ := server.take(); strings.Count(requests, "/2.parquet") != strings.Count(requests, "GET") {
		t.Errorf("more than the one file was opened:\n%s", requests)
	}
	for path, cause := range map[string]string{
		"lake/delta/t/a b": "belong to a Delta table", "lake/delta": "belong to a Delta table", "lake/ice*/data": "belong to an Iceberg table",
		"lake/nothing": "holds no data files", "missing/t": "NoSuchBucket",
	} {
		s.Refuses("table t from 's3://"+path+"';", "s3://"+path, cause)
	}
}

func wideFile(t *testing.T) []byte {
	var rows []string
	for i := range 4000 {
		rows = append(rows, fmt.Sprintf(`{"n": %d, "text": "%0200d"}`, i, i))
	}
	return laketest.Parquet(t, []arrow.Field{field("n", int64Type), field("text", stringType)}, strings.Join(rows, ","), parquet.WithMaxRowGroupLength(1000))
}

func TestS3ReadsOnlyTheRangesItNeeds(t *testing.T) {
	server, data := startS3(t), wideFile(t)
	server.put("wide.parquet", data)
	s := laketest.Start(t, "", "set target_partitions = 1; table t from 's3://lake/wide.parquet';")
	s.Want("scan t | aggregate sum(n)", "7998000")
	if _, sent := server.take(); sent > len(data)/10 {
		t.Errorf("a narrow column took %d of %d bytes", sent, len(data))
	}
	s.Want("scan t | filter n = 2500 | project length(text)", "200")
	if requests, sent := server.take(); sent > len(data)/3 || strings.Count(requests, "GET") != 1 {
		t.Errorf("one row group took %d of %d bytes:\n%s", sent, len(data), requests)
	}
}

func TestS3ReadsLargeChunksInParts(t *testing.T) {
	if testing.Short() {
		t.Skip("it moves 30 MB")
	}
	server, rows := startS3(t), make([]string, 150)
	for i := range rows {
		rows[i] = fmt.Sprintf(`{"text": "%0100000d", "list": ["%0100000d"]}`, i, 2*i)
	}
	server.put("large.parquet", laketest.Parquet(t, []arrow.Field{field("text", stringType), field("list", arrow.ListOf(stringType))}, strings.Join(rows, ","),
		parquet.WithDictionaryDefault(false), parquet.WithBatchSize(8)))
	s := laketest.Start(t, "", "table t from 's3://lake/large.parquet';")
	s.Want("scan t | aggregate sum(cast(substring(text, 99990) as int64)), sum(length(list))", "11175,150")
}

func TestS3RetriesAndResumes(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits between attempts")
	}
	server := startS3(t)
	delta, _ := deltaTable(t)
	server.upload(delta, "delta/")
	server.upload(treeOf(t, sevenFolders...), "hive/")
	server.put("wide.parquet", wideFile(t))
	for name, fault := range map[string]func(w http.ResponseWriter, answer *httptest.ResponseRecorder){
		"slow down":  func(w http.ResponseWriter, _ *httptest.ResponseRecorder) { refuse(w, 503, "SlowDown", "later") },
		"short body": func(w http.ResponseWriter, answer *httptest.ResponseRecorder) { send(w, answer, answer.Body.Len()/2) },
		"no answer":  func(http.ResponseWriter, *httptest.ResponseRecorder) { panic(http.ErrAbortHandler) },
	} {
		t.Run(name, func(t *testing.T) {
			var seen sync.Map
			server.inject(func(w http.ResponseWriter, r *http.Request, answer *httptest.ResponseRecorder) bool {
				_, end, _ := strings.Cut(r.Header.Get("Range"), "-")
				_, again := seen.LoadOrStore(r.Method+r.URL.String()+end, true)
				if !again {
					fault(w, answer)
				}
				return !again
			})
			s := laketest.Start(t, "", "table hive from 's3://lake/hive/t'; table delta from 's3://lake/delta/t'; table wide from 's3://lake/wide.parquet';")
			s.Want("scan hive | aggregate count(*)", "7")
			s.Want("scan delta", "null,4 x,2 y,3")
			s.Want("scan wide | aggregate sum(n), sum(cast(text as int64))", "7998000,7998000")
		})
	}
}

func TestS3ErrorsNameTheObjectAndTheCause(t *testing.T) {
	slow.Skip(t)
	server, data := startS3(t), wideFile(t)
	server.put("t/wide.parquet", data)
	s := laketest.Start(t, "", "table t from 's3://lake/t';")
	for cause, fault := range map[string]func(w http.ResponseWriter, answer *httptest.ResponseRecorder){
		"403 AccessDenied: … is wrong": func(w http.ResponseWriter, _ *httptest.ResponseRecorder) {
			refuse(w, 403, "AccessDenied", secretKey+" is wrong")
		},
		"has been removed": func(w http.ResponseWriter, _ *httptest.ResponseRecorder) { refuse(w, 404, "NoSuchKey", "") },
		"cut short":        func(w http.ResponseWriter, answer *httptest.ResponseRecorder) { send(w, answer, 0) },
	} {
		server.inject(func(w http.ResponseWriter, _ *http.Request, answer *httptest.ResponseRecorder) bool {
			fault(w, answer)
			return true
		})
		s.Refuses("scan t;", "s3://lake/t/wide.parquet", cause)
	}
	server.inject(nil)
	data[100] ^= 1
	server.put("t/wide.parquet", data)
	s.Refuses("scan t;", "s3://lake/t/wide.parquet", "has changed")

	server.upload(treeOf(t, sevenFolders...), "hive/")
	server.inject(func(w http.ResponseWriter, r *http.Request, _ *httptest.ResponseRecorder) bool {
		return r.URL.Query().Has("continuation-token") && refuse(w, 400, "InvalidArgument", "the second page")
	})
	s.Refuses("table t from 's3://lake/hive/t';", "s3://lake/hive/t", "the second page")

	err := s.Do("table t from 's3://"+accessKey+":"+secretKey+"@lake/t';", io.Discard)
	if wantError(t, err, "must not hold keys"); err != nil && strings.Contains(interp.Message(err), secretKey) {
		t.Errorf("the error shows the key: %s", interp.Message(err))
	}
}

func TestS3Credentials(t *testing.T) {
	server := startS3(t)
	server.put("a.csv", []byte("n\n1\n"))
	var lookups atomic.Int32
	server.inject(func(w http.ResponseWriter, r *http.Request, _ *httptest.ResponseRecorder) bool {
		if !strings.HasPrefix(r.URL.Path, "/latest/") {
			return false
		}
		lookups.Add(1)
		if strings.HasSuffix(r.URL.Path, "/role") {
			_, _ = io.WriteString(w, `{"Code": "Success", "AccessKeyId": "role-key", "SecretAccessKey": "s", "Token": "t", "Expiration": "2100-01-01T00:00:00Z"}`)
		} else {
			_, _ = io.WriteString(w, "role")
		}
		return true
	})
	s, declare := laketest.Start(t, "", ""), "table t from 's3://lake/a.csv';"
	signedBy := func(script, credential string) {
		t.Helper()
		server.take()
		ok(t, s.Do(script+declare, io.Discard))
		if requests, _ := server.take(); !strings.Contains(requests, credential) || credential == "" && strings.Contains(requests, "Credential") {
			t.Errorf("want requests signed with %q, got:\n%s", credential, requests)
		}
	}
	signedBy("", "Credential="+accessKey+"/")
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	s.Refuses(declare, "there are no keys for S3")
	t.Setenv("AWS_PROFILE", "work")
	s.Refuses(declare, `no AWS profile "work"`)
	laketest.Put(t, os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), []byte("[work]\naws_access_key_id = work-key\naws_secret_access_key = s\n"))
	laketest.Put(t, os.Getenv("AWS_CONFIG_FILE"), []byte("[profile work]\nregion = eu-north-1\nendpoint_url = "+server.url+"\n"))
	t.Setenv("AWS_ENDPOINT_URL", "")
	signedBy("", "Credential=work-key/")
	signedBy("", "/eu-north-1/s3/")
	signedBy("set s3_credentials = anonymous;", "")
	want(t, lookups.Load(), 0)
	signedBy("set s3_credentials = instance;", "Credential=role-key/") // the server above plays the metadata service
}

func TestDeclaredS3TablesAreOpenedOnlyToBeRead(t *testing.T) {
	server := startS3(t)
	delta, _ := deltaTable(t)
	server.upload(delta, "delta/")
	server.upload(treeOf(t, "a", "b"), "")
	s := laketest.Start(t, "", `table t (n int64) from ('s3://lake/t/a', 's3://lake/t/b') partitioned by range(n) splits (1); let v = scan t;
		table delta (n int64, k string) from 's3://lake/delta/t';
		explain scan t; set engine = spark; explain scan t | aggregate count(*) by n; explain scan delta; set engine = local;`)
	if requests, _ := server.take(); requests != "" {
		t.Errorf("planning sent:\n%s", requests)
	}
	s.Want("scan v | filter n > 0", "1")
	s.Want("scan delta", "2,x 3,y 4,null")
	var out strings.Builder
	ok(t, s.Do("set engine = spark; explain scan delta | filter k = 'y';", &out))
	if !strings.Contains(out.String(), "OF parquet 's3a://lake/delta/t/a b/3.parquet';") {
		t.Errorf("Spark is not given the snapshot's one file:\n%s", &out)
	}
}

package spark_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestLiveALakeTableIsNotReadAsPlainFiles(t *testing.T) {
	for metadata, want := range map[string]string{
		"_delta_log/00000000000000000000.json": "is a Delta table", "metadata/v1.metadata.json": "is an Iceberg table",
	} {
		s, root := live(t, "table t (k int64) values (1)"), t.TempDir()
		s.exec("scan t | write '%s/data'; table far (k int64) from 'file://%[1]s/data'", root)
		if rows, err := s.Rows(t.Context(), "scan far"); err != nil || fmt.Sprint(rows) != "[[1]]" {
			t.Fatalf("a plain folder gives %v, %v", rows, err)
		}
		path := filepath.Join(root, metadata)
		if err := errors.Join(os.Mkdir(filepath.Dir(path), 0o755), os.WriteFile(path, []byte("{}"), 0o600)); err != nil {
			t.Fatal(err)
		}
		s.fails("scan far", want)
		s.exec("table far (k int64) from 'file://%s/'", root)
		s.fails("scan far", want)
	}
}

package spark

import (
	"context"
	"fmt"
	"strings"

	"github.com/unshuffle-go/unshuffle/exec/spark/internal/connect"
)

// refuseLakeRoot asks the cluster whether a table's one URL is the root of a Delta or Iceberg table, or a folder directly in one.
// Spark would read every file there, those of deleted rows too.
func refuseLakeRoot(ctx context.Context, session *connect.Session, t *table) error {
	source, ok := t.Source().(*clusterFiles)
	if !ok || len(source.paths) > 1 {
		return nil
	}
	url := strings.TrimRight(source.paths[0], "/")
	for _, root := range []string{url, url[:max(strings.LastIndex(url, "/"), 0)]} {
		for format, metadata := range map[string]string{"a Delta": "/_delta_log/*.{json,parquet}", "an Iceberg": "/metadata/*.metadata.json"} {
			// A glob that matches nothing is an error. Any other error comes again when the table is read.
			if found, err := session.InputFiles(ctx, connect.Parquet([]string{root + metadata}, "unread INT")); err == nil && len(found) > 0 {
				return fmt.Errorf("%s is %s table, which Spark would read as plain files, deleted rows included; name it by a path or an s3:// URL that can be opened here", root, format)
			}
		}
	}
	return nil
}

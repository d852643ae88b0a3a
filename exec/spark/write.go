package spark

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/google/uuid"

	"github.com/unshuffle-go/unshuffle/exec/internal/manifest"
	"github.com/unshuffle-go/unshuffle/exec/spark/internal/connect"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// write has the cluster store the rows. A folder that this process can see too is then published as a local write is.
func (j *Job) write(ctx context.Context, remote string, w *plan.Write) error {
	folder := w.Path()
	var staging *manifest.Staging
	if !isURL(folder) {
		var err error
		if staging, err = manifest.Stage(folder, w.Overwrite()); err != nil {
			return err
		}
		defer staging.Close()
		folder = fileURL(staging.Dir(), "spark", "rows")
	}
	session, err := j.open(ctx, remote)
	if err != nil {
		return err
	}
	defer release(session)
	if err := session.WriteParquet(ctx, connect.SQL(j.program.Query), folder, j.program.IDColumn); err != nil || staging == nil {
		return err
	}
	names, err := j.gather(ctx, session, staging.Dir(), w)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", w.Path(), err)
	}
	return staging.Commit(ctx, manifest.Describe(w, names))
}

func fileURL(parts ...string) string { return "file:" + filepath.ToSlash(filepath.Join(parts...)) }

// gather moves each partition's file from Spark's subfolder to the top of dir, and returns their names.
func (j *Job) gather(ctx context.Context, session *connect.Session, dir string, w *plan.Write) ([][]string, error) {
	scratch := filepath.Join(dir, "spark")
	if _, err := os.Stat(filepath.Join(scratch, "rows")); err != nil {
		return nil, errors.New("what Spark wrote is not visible here: use a folder that the cluster shares, or a URL")
	}
	_, hashed := w.Partitioning().Layout.(*layout.Hash)
	job := uuid.NewString()
	names := make([][]string, w.Partitioning().Layout.Partitions())
	empty := sync.OnceValues(func() ([]byte, error) { return j.emptyFile(ctx, session, filepath.Join(scratch, "empty")) })
	for p := range names {
		name := fmt.Sprintf("part-%05d.parquet", p)
		if hashed {
			name = fmt.Sprintf("part-%05d-%s_%05d.c000.parquet", p, job, p)
		}
		names[p] = []string{name}
		written, err := dataFiles(filepath.Join(scratch, "rows", fmt.Sprintf("%s=%d", j.program.IDColumn, p)))
		switch {
		case errors.Is(err, fs.ErrNotExist):
			var content []byte
			if content, err = empty(); err == nil {
				err = os.WriteFile(filepath.Join(dir, name), content, 0o666)
			}
		case err == nil && len(written) == 1:
			err = os.Rename(written[0], filepath.Join(dir, name))
		case err == nil:
			err = fmt.Errorf("partition %d came as %d files, not one: the executors must share the folder, and the tables keep their layouts", p, len(written))
		}
		if err != nil {
			return nil, err
		}
	}
	return names, os.RemoveAll(scratch)
}

// emptyFile returns a Parquet file with the columns as Spark stores them, and no rows.
func (j *Job) emptyFile(ctx context.Context, session *connect.Session, folder string) ([]byte, error) {
	if err := session.WriteParquet(ctx, connect.SQL(j.program.EmptyQuery), fileURL(folder)); err != nil {
		return nil, err
	}
	written, err := dataFiles(folder)
	if err != nil || len(written) == 0 {
		return nil, errors.New("the executors' files are not visible here: use a folder that the cluster shares, or a URL")
	}
	return os.ReadFile(written[0])
}

func dataFiles(folder string) ([]string, error) {
	entries, err := os.ReadDir(folder)
	var paths []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "part-") {
			paths = append(paths, filepath.Join(folder, entry.Name()))
		}
	}
	return paths, err
}

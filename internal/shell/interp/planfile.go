package interp

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/uuid"
	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

const maxSubstraitBytes = 64 << 20

func readPlanFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(file, maxSubstraitBytes+1))
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	if len(data) > maxSubstraitBytes {
		return nil, fmt.Errorf("%s: a Substrait plan may have at most %d MiB", path, maxSubstraitBytes>>20)
	}
	return data, nil
}

// isPlan asks for a relation, because protobuf takes many other files for a message whose fields are all unknown.
func isPlan(data []byte) bool {
	var p pb.Plan
	decodes := proto.Unmarshal(data, &p) == nil || protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(data, &p) == nil
	return decodes && len(p.Relations) > 0 && (p.Relations[0].GetRoot().GetInput() != nil || p.Relations[0].GetRel() != nil)
}

// writePlanFile replaces nothing but a plan or an empty file, and does so by one rename.
func writePlanFile(path string, data []byte) error {
	old, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case !old.Mode().IsRegular(): // a pipe or a device holds nothing to lose, and a folder is refused
		return os.WriteFile(path, data, 0o666)
	default:
		if content, err := readPlanFile(path); err != nil || len(content) > 0 && !isPlan(content) {
			return fmt.Errorf("cannot export to %s: the file exists and is not a Substrait plan; remove it, or choose another name", path)
		}
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	staged := filepath.Join(filepath.Dir(path), ".export-"+uuid.NewString())
	file, err := os.Create(staged)
	if err != nil {
		return fmt.Errorf("cannot export to %s: %w", path, errors.Unwrap(err))
	}
	if _, err = file.Write(data); err == nil && old != nil {
		err = file.Chmod(old.Mode())
	}
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(staged, path)
	}
	if err != nil {
		return fmt.Errorf("cannot export to %s: %w", path, errors.Join(err, os.Remove(staged)))
	}
	return nil
}

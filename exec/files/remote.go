package files

import (
	"context"
	"slices"
	"strings"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/store"
)

// ErrNoS3Keys is the error, before any request, for a path in S3 when neither the environment nor the profile has keys.
var ErrNoS3Keys = store.ErrNoKeys

// expandRemote finds objects in S3 as a walker would find files, from one listing.
func expandRemote(ctx context.Context, s *store.Store, path string) (e expansion, err error) {
	if object, ok, err := s.RemoteFile(ctx, path); ok || err != nil {
		return expansion{files: []*file{{path: path, store: s, object: object}}}, store.Blame(path, err)
	}
	e.base, e.isFolder = strings.TrimSuffix(path, "/")+"/", true
	objects, err := s.Objects(ctx, e.base)
	var patterns []string
	if wildcard := strings.IndexAny(path, "*?["); err == nil && len(objects) == 0 && wildcard >= 0 {
		e.base, e.isFolder = path[:strings.LastIndexByte(path[:wildcard], '/')+1], false
		patterns = strings.Split(strings.TrimSuffix(path[len(e.base):], "/"), "/")
		objects, err = s.Objects(ctx, e.base)
	}
	if err != nil {
		return e, store.Blame(path, err)
	}
	tables, folders := map[string]*tableFormat{}, map[string]bool{}
	for _, o := range objects {
		names := strings.Split(o.Path[len(e.base):], "/")
		if n := len(names); n >= 2 && formatMarkedBy(names[n-2], names[n-1]) != nil {
			tables[e.base+strings.Join(append(names[:n-2:n-2], ""), "/")] = formatMarkedBy(names[n-2], names[n-1])
		}
		folders[o.Path[:strings.LastIndexByte(o.Path, '/')]] = true
		if ok, err := chosen(names, patterns); err != nil {
			return e, store.Blame(path, err)
		} else if ok {
			e.files = append(e.files, &file{path: o.Path, store: s, object: o})
		}
	}
	// Some tools mark a folder with an empty object of its name.
	e.files = slices.DeleteFunc(e.files, func(f *file) bool { return f.object.Size == 0 && folders[f.path] })
	for _, f := range e.files {
		for folder, ok := store.Parent(f.path); ok && len(tables) > 0; folder, ok = store.Parent(folder) {
			if format := tables[folder+"/"]; format != nil {
				return e, format.errInside(path, folder)
			}
		}
	}
	return e, refuseInside(ctx, s, path, strings.TrimSuffix(e.base, "/"), map[string]bool{})
}

// chosen reports whether the names along an object's path match the patterns, and whether none below those is litter.
func chosen(names, patterns []string) (ok bool, err error) {
	ok = len(names) >= len(patterns)
	for i := 0; ok && err == nil && i < len(names); i++ {
		if isFolder := i < len(names)-1; i < len(patterns) {
			ok, err = matchesName(patterns[i], names[i], isFolder)
		} else {
			ok = !isLitter(names[i], isFolder)
		}
	}
	return ok, err
}

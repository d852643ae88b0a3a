export CGO_ENABLED ?= 0

.PHONY: demo build test update bench

demo:
	go run ./cmd/planrepl testdata/demo/demo.plan

build:
	go build -o bin/planrepl ./cmd/planrepl

test:
	go test ./...

# Rewrites the expected output of golden files. Read the diff before committing it.
update:
	go test $$(go list -f '{{join .TestImports " "}} {{join .XTestImports " "}} {{.ImportPath}}' ./... | awk '/plan\/plantest / {print $$NF}') -update

# Speed targets, as ratios within one run. Run it on an idle machine.
bench:
	go test -p 1 -run '^$$' -bench Ratios -benchtime 1x ./...

export CGO_ENABLED ?= 0

.PHONY: demo build test api update bench fuzz

demo:
	go run ./cmd/planrepl testdata/demo/demo.plan

build:
	go build -o bin/planrepl ./cmd/planrepl

test:
	go test ./...

# Fails on a change to an exported name that would break a program written against a release.
api:
	.ci/api 9381a55

# Rewrites the expected output of golden files. Read the diff before committing it.
update:
	go test $$(go list -f '{{join .TestImports " "}} {{join .XTestImports " "}} {{.ImportPath}}' ./... | awk '/plan\/plantest/ {print $$NF}') -update
	go test ./internal/shell/interp -run TestDocs -update

# Speed targets, as ratios within one run. Run it on an idle machine.
bench:
	go test -p 1 -run '^$$' -bench Ratios -benchtime 1x ./...

FUZZTIME ?= 10m
FUZZ = go test -run '^$$' -fuzztime $(FUZZTIME) -fuzzminimizetime 1s -fuzz

fuzz:
	$(FUZZ) FuzzParse ./plan/dsl
	$(FUZZ) FuzzOptimize ./plan/dsl
	$(FUZZ) FuzzImport ./plan/substrait

# Ratios against DataFusion and DuckDB. SECTIONS picks files of internal/peers/sections by name.
# PEERS names an environment that already has both; otherwise micromamba installs one.
PEERS ?= .cache/peers

.PHONY: bench-peers
bench-peers: | $(PEERS)/bin/python
	$(PEERS)/bin/python internal/peers/main.py $(SECTIONS)

.cache/peers/bin/python:
	micromamba create -y -p $(CURDIR)/.cache/peers -c conda-forge python=3.12 datafusion=44 python-duckdb pyarrow

# Against tables that pyarrow, delta-rs and pyiceberg write. The last two are built for different Pythons.
LAKE ?= .cache/lake
CONDA = micromamba create --yes --quiet --root-prefix $(CURDIR)/.cache/mamba --override-channels --channel conda-forge --prefix

.PHONY: test-lake
test-lake: | $(LAKE)/delta/bin/python $(LAKE)/iceberg/bin/python
	rm -rf $(LAKE)/tables
	$(LAKE)/delta/bin/python exec/files/testdata/lake/write_tables.py hive $(LAKE)/tables/hive
	$(LAKE)/delta/bin/python exec/files/testdata/lake/write_tables.py delta $(LAKE)/tables/delta
	$(LAKE)/iceberg/bin/python exec/files/testdata/lake/write_tables.py iceberg $(LAKE)/tables/iceberg
	LAKE_TABLES=$(abspath $(LAKE)/tables) go test -count 1 -run '^TestLibrary' ./exec/files

$(LAKE)/delta/bin/python:
	$(CONDA) $(abspath $(LAKE)/delta) python=3.12 pyarrow deltalake=1.5

$(LAKE)/iceberg/bin/python:
	$(CONDA) $(abspath $(LAKE)/iceberg) python=3.13 pyarrow pyiceberg=0.11 sqlalchemy

# Against a Spark Connect server that lives as long as the command. docs/spark.md has the variables.
.PHONY: test-spark bench-spark
# Tiny queries never repay the optimizing compiler, which would take half of the time.
test-spark:
	SPARK_SUBMIT_OPTS="-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC" \
	exec/spark/with-server.sh go test -count 1 -timeout 45m -run '^TestLive' ./exec/spark

bench-spark: .cache/tpch-0.05/queries.json
	TPCH_DATA=$(CURDIR)/.cache/tpch-0.05 exec/spark/with-server.sh go test -timeout 45m -run '^$$' -bench Live -benchtime 1x ./exec/spark

.cache/tpch-0.05/queries.json:
	cd internal/peers/generate && CGO_ENABLED=1 go run . h 0.05 $(CURDIR)/.cache/tpch-0.05

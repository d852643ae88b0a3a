#!/usr/bin/env bash
# Runs a command beside a Spark Connect server on loopback, whose address it finds in SPARK_TEST_REMOTE.
#
#   SPARK_TEST_ENV     a conda environment with pyspark and a JDK (default: .cache/spark, installed on first use)
#   SPARK_TEST_MASTER  Spark's master (default: local[2]); local-cluster[2,1,1024] gives executor processes
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
environment=${SPARK_TEST_ENV:-$root/.cache/spark}

if [[ -z ${SPARK_TEST_ENV:-} && ! -e $environment/.installed ]]; then
  if ! command -v micromamba >/dev/null; then
    echo "micromamba is missing: install it, or set SPARK_TEST_ENV to a conda environment with pyspark 4.1.2 and a JDK" >&2
    exit 1
  fi
  echo "installing pyspark 4.1.2 and a JDK from conda-forge in $environment" >&2
  rm -rf "$environment"
  micromamba create --yes --quiet --root-prefix "$root/.cache/mamba" --prefix "$environment" \
    --override-channels --channel conda-forge pyspark=4.1.2 openjdk=17
  touch "$environment/.installed"
fi

homes=("$environment"/lib/python3*/site-packages/pyspark)
export SPARK_HOME=${homes[0]} JAVA_HOME=$environment/lib/jvm
export SPARK_LOCAL_IP=127.0.0.1 SPARK_LOCAL_HOSTNAME=127.0.0.1 SPARK_SCALA_VERSION=2.13
if [[ ! -x $SPARK_HOME/bin/spark-submit || ! -x $JAVA_HOME/bin/java ]]; then
  echo "$environment is not a conda environment with pyspark and a JDK" >&2
  exit 1
fi

work=$(mktemp -d)
log=$work/server.log
touch "$log"
# spark-submit ends in exec, so the id is the JVM's. Port 0 has it choose a free port, which it logs.
(cd "$work" && exec "$SPARK_HOME/bin/spark-submit" --master "${SPARK_TEST_MASTER:-local[2]}" --driver-memory 4g \
  --class org.apache.spark.sql.connect.service.SparkConnectServer \
  --conf spark.connect.grpc.binding.address=127.0.0.1 --conf spark.connect.grpc.binding.port=0 \
  --conf spark.driver.host=127.0.0.1 --conf spark.driver.bindAddress=127.0.0.1 \
  --conf spark.ui.enabled=false --conf spark.master.rest.enabled=false --conf spark.local.dir="$work" \
  --conf spark.sql.catalogImplementation=in-memory --conf spark.sql.shuffle.partitions=4 \
  spark-internal) >>"$log" 2>&1 &
server=$!

stop() {
  kill "$server" 2>/dev/null || true
  wait "$server" 2>/dev/null || true
  rm -rf "$work"
}
trap stop EXIT
trap 'exit 130' INT TERM

port=
until [[ -n $port ]]; do
  if ! kill -0 "$server" 2>/dev/null || ((SECONDS - ${started:=$SECONDS} > 600)); then
    echo "Spark did not start:" >&2
    tail -n 40 "$log" >&2
    exit 1
  fi
  sleep 1
  port=$(sed -n 's/.*Spark Connect server started at: .*:\([0-9][0-9]*\).*/\1/p' "$log")
done

SPARK_TEST_REMOTE=sc://127.0.0.1:$port SPARK_TEST_LOG=$log "$@"

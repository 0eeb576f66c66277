#!/usr/bin/env bash
# Records again what Debezium writes, by running its connector on a PostgreSQL that lives as long as this script.
# It needs a JDK, Maven, and PostgreSQL's server where pg_config says. PORT, on loopback, must be free.
set -euo pipefail
cd "$(dirname "$0")"

port=${PORT:-54329}
bin=$(pg_config --bindir)
data=$(mktemp -d)
owner=(env --)
if ((EUID == 0)); then # PostgreSQL refuses to run as root.
	chown nobody "$data"
	owner=(runuser -u nobody --)
fi
server() { (cd "$data" && "${owner[@]}" "$bin/$1" "${@:2}" >/dev/null); }
trap 'server pg_ctl stop -D db -m immediate; rm -rf "$data"' EXIT

# capture OUTPUT SCRIPT SETTING... starts from an empty database.
capture() {
	"$bin/psql" -q -h 127.0.0.1 -p "$port" -U postgres -c 'DROP DATABASE IF EXISTS shop' -c 'CREATE DATABASE shop'
	java -Dfile.encoding=UTF-8 -Dstdout.encoding=UTF-8 -Duser.timezone=UTC -Dorg.slf4j.simpleLogger.defaultLogLevel=warn \
		-cp "target/classes:$(cat target/classpath)" wadi.connect.Capture "$port" "${@:2}" >"$data/records"
	cp "$data/records" "$1"
}

mvn --batch-mode --quiet -Pcapture compile dependency:build-classpath
server initdb -D db -U postgres -A trust -E UTF8
server pg_ctl start -D db -l log -o "-p $port -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c wal_level=logical"

capture ../../examples/debezium/testdata/shop.jsonl ../../examples/debezium/testdata/shop.sql
types=(testdata/types.sql snapshot.include.collection.list=public.types,public.zz)
capture testdata/default.jsonl "${types[@]}"
capture testdata/connect.jsonl "${types[@]}" time.precision.mode=connect converter.decimal.format=numeric
capture testdata/text.jsonl "${types[@]}" time.precision.mode=isostring decimal.handling.mode=string
capture testdata/nanoseconds.jsonl "${types[@]}" time.precision.mode=nanoseconds hstore.handling.mode=map

#!/usr/bin/env bash
# Takes orders from the sidecar with curl and jq: consume.sh [ADDRESS]
set -uo pipefail
api=http://${1:-127.0.0.1:7071}/v1

# The app's own work, given a record's id and its value in base64.
handle() {
	base64 -d <<<"$2" | jq empty || return
	echo "handling $1"
	sleep 0.1 # Stands for a call to a database.
}

answer() {
	curl --silent --show-error --fail --output /dev/null "$api/$1" --data "{\"ackIds\": [\"$2\"]}"
}

# The stream is one JSON message a line. With maxBatch=1 each holds one record.
receive() {
	local line id ack_id value verdict
	while [[ ! $stopping ]] && read -r line <&3; do
		read -r id ack_id value < <(jq -r '.result.batch.records[0] // empty | "\(.id) \(.ackId) \(.value // "")"' <<<"$line") || continue
		if handle "$id" "$value"; then verdict=ack; else verdict=nack; fi
		answer "$verdict" "$ack_id" || return
	done
}

# A stop ends the stream, but the record in hand still gets its verdict.
stopping='' stream=''
trap 'stopping=yes; kill "$stream" 2>/dev/null' TERM INT
while [[ ! $stopping ]]; do
	exec 3< <(exec curl --silent --show-error --fail --no-buffer "$api/subscriptions/default/records?maxBatch=1")
	stream=$!
	receive
	kill "$stream" 2>/dev/null
	[[ $stopping ]] || { echo reconnecting >&2 && sleep 1; }
done
exit 0

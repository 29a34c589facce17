#!/usr/bin/env bash
# Takes orders from the sidecar with curl and jq.
set -uo pipefail
api=http://${KAFKA_SIDECAR_HTTP_ADDRESS:-127.0.0.1:7071}/v1
curl=(curl --silent --show-error --fail --noproxy '*')

# The app's own work, given a record's id and its value in base64.
handle() {
	base64 -d <<<"$2" | jq empty || return
	echo "handling $1"
	sleep 0.1 # Stands for a call to a database.
}

# Opens the stream, which is one JSON message a line, and puts a line for each record on
# descriptor 3. With one record at a time none waits here, where a rebalance or an earlier
# record's failure could take it back. So this app is right in every ordering.
open_stream() {
	exec 4< <(exec "${curl[@]}" --no-buffer "$api/subscriptions/default/records?maxInFlight=1")
	stream=$!
	exec 3< <(jq --unbuffered -r '.result.batch.records[]? | "\(.id) \(.ackId) \(.value // "")"' <&4)
}

close_stream() { kill "$stream" 2>/dev/null; }

answer() { "${curl[@]}" --output /dev/null "$api/$1" --data "{\"ackIds\": [\"$2\"]}"; }

# The stream must outlast the record in hand, or the sidecar gives that to another pod.
stop() {
	stopping=yes
	[[ $working ]] || exit 0
}

stopping='' working='' stream=''
trap stop TERM INT
trap close_stream EXIT
while true; do
	open_stream
	while read -r id ack_id value <&3; do
		working=yes
		if handle "$id" "$value"; then verdict=ack; else verdict=nack; fi
		# Without its verdict the record would stay open, and nothing more would come.
		answer "$verdict" "$ack_id" || close_stream
		working=''
		[[ $stopping ]] && exit 0
	done
	echo reconnecting >&2
	sleep 1
done

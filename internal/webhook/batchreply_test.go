package webhook

import (
	"strconv"
	"testing"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/delivery"
)

func TestEverydaySuccessesAcknowledgeABatch(t *testing.T) {
	t.Parallel()
	for _, body := range []string{
		``, `OK`, `"OK"`, `true`, `null`, `10`, `Created`, `thanks!`, `processed 10 events`, `<ok/>`, `No Content`,
		`10 processed, 0 failed`, `processed=10 failed=0`, `done, no errors`, `Completed without errors.`, `0 records failed`,
		`errors: none`, `<result><failed>0</failed></result>`, `ok=true duplicate=false`,
		`{}`, `{"ok":true}`, `{"status":"ok"}`, `{"status":"SUCCESS"}`, `{"status":200}`, `{"code":0,"msg":"success"}`, `{"received":500}`,
		`{"success":true,"error":null}`, `{"ok":true,"Failed":0}`, `{"errors":false,"took":3}`, `{"errors":{}}`, `{"error":""}`,
		`{"errcode":0,"errmsg":"ok"}`, `{"message":"10 stored, 0 failed"}`, `{"processed":0,"duplicates":3}`, `{"cached":false}`,
		`{"lastType":"payment.failed"}`, `{"failover":true}`, `{"stats":{"ok":3,"failures":0}}`,
		`{"failed":[],"errors":[]}`, `{"failed":[],"results":[{"id":"r0","ok":true,"error":null}]}`,
	} {
		if list, _, err := readList(reply{body: []byte(body), whole: true}); err != nil || len(list) > 0 {
			t.Errorf("%s: %v, %v", body, list, err)
		}
	}
}

func TestFailureInTheAppsOwnWordsAcknowledgesNothing(t *testing.T) {
	t.Parallel()
	for _, body := range []string{
		`{"ok":false,"Failed":3}`, `{"ok":false}`, `{"OK":"false"}`, `{"ok":0}`, `{"success":false}`, `{"isSuccess":false}`, `{"status":false}`,
		`{"Failed":3}`, `{"FAILED":"r0"}`, `{"failed_count":1}`, `{"numFailures":"2"}`, `{"failures":{"r0":null}}`, `{"f\u0061ilures":1}`,
		`{"error":"db down"}`, `{"error":{"code":7}}`, `{"errors":true}`, `{"err":"x"}`, `{"rejected":2}`, `{"retry":true}`,
		`{"status":"error"}`, `{"status":"RETRY"}`, `{"result":"partial"}`, `{"statusCode":500}`, `{"code":"503"}`, `{"message":"3 of 10 failed"}`,
		`{"result":{"failed":3}}`, `{"data":{"ok":false}}`, `{"failed":[],"ok":false}`, `{"failed":null,"error":"x"}`, `{"failed":[],"Failed":[{"id":"r0"}]}`,
		`{"failed":null,"results":[{"id":"x","ok":false}]}`, `{"failed":[],"done":[{"id":"r0","status":"failed"}]}`, `{"failed":[],"status":[200,500]}`,
		`false`, `"failed"`, `FAIL`, `ERROR`, `NOK`, `not ok`, `success=false`, `3 failed`, `failed: r0`, `failed=r0,r1`, `Error: no stock`,
		`ok=0 failed=3`, `processed 0 failed 3`, `3 failed 0 skipped`, `0 errors, 2 rejected`, `error: none of them was stored`,
		`<failed><id>r0</id></failed>`, `<b>Fatal error</b>: out of memory`, "Traceback (most recent call last):\n",
	} {
		if _, _, err := readList(reply{body: []byte(body), whole: true}); err == nil {
			t.Errorf("%s acknowledges all", body)
		}
	}
}

func TestAResultThatFailsAnUnlistedRecordAcknowledgesNothing(t *testing.T) {
	t.Parallel()
	items := batchOf(valued("{}"), valued("{}")).Items
	for results, valid := range map[string]bool{
		`[{"id":"r0","ok":false},{"id":"r1","ok":true}]`:            true,
		`[{"id":"r0","ok":false},{"id":"r1","ok":false}]`:           false,
		`{"items":[{"id":"r0","ok":false},{"id":"r1","ok":false}]}`: false,
	} {
		body := `{"failed":[{"id":"r0"}],"results":` + results + `}`
		_, err := failuresIn(reply{body: []byte(body), whole: true}, items, []string{"r0", "r1"})
		equal(t, body, err == nil, valid)
	}
}

func TestBatchReplyThatMayBeCutShort(t *testing.T) {
	t.Parallel()
	const unframed, list = "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n", `{"failed":[{"id":"r0"}]}`
	const quoting = `{"failed":[{"id":"r0","reason":"the bank said HTTP/1.1 503"}]}`
	for sent, acknowledges := range map[string]bool{
		unframed: false, unframed + " \n": false, unframed + "1": false, unframed + "stored 3, ": false, unframed + `{"ok":true`: false,
		"HTTP/1.0 200 OK\r\n\r\n": false, "HTTP/1.1 200 OK\r\nContent-Le": false,
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n":                                     false,
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nOK\r\n":                          false,
		"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n" + list:                                       false,
		"HTTP/1.1 204 No Content\r\nContent-Length: " + strconv.Itoa(len(list)) + "\r\n\r\n" + list: false,

		okReply + quoting: false, "HTTP/1.1 204 No Content\r\n\r\n" + quoting: false, okReply + list + okReply: false,

		unframed + "OK\n": true, unframed + `{"ok":true}`: true, unframed + `{"failed":[]}`: true, "HTTP/1.0 204 No Content\r\n\r\n": true,
		"HTTP/1.1 204 No Content\r\nContent-Length: 4\r\n\r\nnull": true, "HTTP/1.1 204 No Content\r\nContent-Length: 4\r\n\r\n": true,
		okReply + "\r\n": true,
	} {
		s, accept := byHandWith(t, config.Webhook{Format: config.FormatBatch}, nil)
		s.batches <- one()
		w := accept()
		w.readRequest()
		w.say(sent)
		_ = w.Close()
		answer := next(t, s.answers)
		equal(t, sent, answer.Outcome == delivery.Acked && len(answer.Failures) == 0, acknowledges)
	}
}

// Python's http.server writes the head and the body apart, whatever the status.
func TestListThatFollowsAClosing204IsAwaited(t *testing.T) {
	t.Parallel()
	for body, failures := range map[string]int{`{"failed":[{"id":"r0"}]}`: 1, "": 0} {
		s, accept := byHandWith(t, config.Webhook{Format: config.FormatBatch}, nil)
		s.sender.strays.wait = testTimeout
		s.batches <- one()
		w := accept()
		w.readRequest()
		w.say("HTTP/1.0 204 No Content\r\n\r\n")
		select {
		case answer := <-s.answers:
			t.Fatalf("%+v came before the connection's end", answer)
		case <-time.After(50 * time.Millisecond):
		}
		w.say(body)
		_ = w.Close()
		answer := next(t, s.answers)
		equal(t, body, []any{answer.Outcome, len(answer.Failures)}, []any{delivery.Acked, failures})
	}
}

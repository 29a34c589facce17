package worker

import (
	"context"
	"sync"

	"github.com/kafkasidecar/kafka-sidecar/internal/wake"
)

// batcher turns the workers' many questions into few calls to Kafka, one at a time.
type batcher[Question, Answer any] struct {
	// answer returns one answer for each question.
	answer func(context.Context, []Question) []Answer
	due    wake.Signal

	mu   sync.Mutex
	next *round[Question, Answer]
}

type round[Question, Answer any] struct {
	questions []Question
	answers   []Answer
	done      chan struct{}
}

func newBatcher[Question, Answer any](answer func(context.Context, []Question) []Answer) *batcher[Question, Answer] {
	return &batcher[Question, Answer]{answer: answer, due: wake.New()}
}

func (b *batcher[Question, Answer]) run(ctx context.Context) {
	for {
		select {
		case <-b.due:
		case <-ctx.Done():
			return
		}
		b.mu.Lock()
		r := b.next
		b.next = nil
		b.mu.Unlock()
		if r != nil {
			r.answers = b.answer(ctx, r.questions)
			close(r.done)
		}
	}
}

// post adds questions to the next round, which has not started yet.
func (b *batcher[Question, Answer]) post(questions ...Question) (r *round[Question, Answer], first int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next == nil {
		b.next = &round[Question, Answer]{done: make(chan struct{})}
	}
	first = len(b.next.questions)
	b.next.questions = append(b.next.questions, questions...)
	b.due.Send()
	return b.next, first
}

// ask fails only when the context ends. The question is then still put.
func (b *batcher[Question, Answer]) ask(ctx context.Context, question Question) (answer Answer, err error) {
	r, i := b.post(question)
	if err := r.wait(ctx); err != nil {
		return answer, err
	}
	return r.answers[i], nil
}

func (r *round[Question, Answer]) wait(ctx context.Context) error {
	select {
	case <-r.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

package examples_test

import (
	"context"
	"fmt"

	"github.com/harrier-sched/harrier"
)

type Counter struct{ total int }

func (c *Counter) Add(_ context.Context, n int) (int, error) {
	c.total += n
	return c.total, nil
}

var counters = harrier.DefineActor("counter", func(_ context.Context, start int) (*Counter, error) { return &Counter{start}, nil })
var add = harrier.DefineMethod(counters, "add", (*Counter).Add)

func Example_actor() {
	local, err := harrier.StartLocal(ctx, harrier.LocalConfig{Funcs: []harrier.Handler{counters}})
	check(err)
	defer local.Close()

	counter, err := counters.Start(ctx, local.Client(), 100, harrier.JobSpec{})
	check(err)
	defer counter.Close()
	fmt.Println(add.Call(ctx, counter, 1))  // 101 <nil>
	fmt.Println(add.Call(ctx, counter, 10)) // 111 <nil>
	// Output:
	// 101 <nil>
	// 111 <nil>
}

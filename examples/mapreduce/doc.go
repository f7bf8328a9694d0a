// Mapreduce is a small map-shuffle-reduce engine on Harrier's public API.
//
//	go run ./examples/mapreduce wordcount DIR
//	go run ./examples/mapreduce groupby --by city --value price sales.csv
//	go run ./examples/mapreduce sort FILE...
//	go run ./examples/mapreduce sort --generate 2G --workers 3
//
// A run is one open job. Input files are sent to the tasks that read them. Each task writes its output as
// values, and returns their Refs, which the driver puts in the inputs of the next phase. Harrier moves the values
// from worker to worker, and makes them again if a worker dies, so the engine has no code for either.
//
// By default the driver embeds the scheduler, and starts its workers as processes of this same program.
// With --addr it uses a running cluster, to which workers that share no disk are joined by hand:
//
//	mapreduce worker --join 10.0.0.5:7420 --listen 10.0.0.6:0 --tls-dir tls
//	mapreduce wordcount --addr 10.0.0.5:7420 --tls-dir tls DIR
//
// A file is never split between the tasks that read it, and links inside a folder are not followed. The result of
// wordcount and groupby must fit in the driver's memory. A sort needs disk for about three times its input, and little memory.
package main

// Mapreduce is a small map-shuffle-reduce engine on Harrier's public API.
//
//	go run ./examples/mapreduce wordcount DIR
//	go run ./examples/mapreduce groupby --by city --value price sales.csv
//
// The driver embeds the scheduler, and starts its workers as processes of this same program. A map
// task reads some files and leaves its output, cut into partitions, in its worker's memory. A reduce
// task fetches one partition of every map over HTTP, preferably on a worker that holds much of it.
// When a worker dies, the maps that it held run again, and no others.
//
// Further workers join with the same HARRIER_TOKEN, and must see the files at the same paths:
//
//	mapreduce wordcount --listen 127.0.0.1:7500 --wait-for 3 DIR
//	mapreduce worker --join 127.0.0.1:7500
//
// A file is never split between maps. The maps' output must fit in the workers' memory, and the
// result in the driver's. Links inside a folder are not followed.
package main

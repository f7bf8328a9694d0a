# From the root of a checkout: docker build -f deploy/Dockerfile -t harrier .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN CGO_ENABLED=0 go build -trimpath -buildvcs=false -o bin/ \
    -ldflags "-s -w -X github.com/harrier-sched/harrier/internal/version.release=${VERSION}" ./cmd/harrier

# Tasks run in the worker's image, so it has a shell. Build yours FROM this one, or copy the program into it.
FROM debian:13-slim
RUN apt-get update && apt-get install -y --no-install-recommends tini && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 7420 harrier && useradd --uid 7420 --gid 7420 --create-home harrier \
    && install -d -m 700 -o harrier -g harrier /var/lib/harrier
COPY --from=build /src/bin/harrier /usr/local/bin/
USER 7420:7420
WORKDIR /home/harrier
EXPOSE 7420 7421 7421/udp
# tini reaps what tasks leave behind, and passes SIGTERM to Harrier alone, which drains.
ENTRYPOINT ["tini", "--", "harrier"]
CMD ["--help"]

# Build it in the repository's root, and see docs/deploy.md for how to run it:
#
#   docker build -f deploy/Dockerfile -t fanlog .

FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /image/fanlog ./cmd/fanlog && mkdir /data

FROM scratch
COPY --from=build /image/fanlog /usr/local/bin/fanlog
# Webhooks and identity providers are checked against these.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=65532:65532 /data /data
USER 65532:65532
# Beyond loopback every client must log in, so the first start needs a user, and each needs TLS or FANLOG_TLS=off.
ENV FANLOG_DATA=/data FANLOG_BIND=0.0.0.0 FANLOG_LOG_FORMAT=json
VOLUME /data
# HTTP, RESP, MQTT, Kafka and, with FANLOG_AMQP=5672, AMQP
EXPOSE 8080 9001 1883 9092 5672
ENTRYPOINT ["/usr/local/bin/fanlog"]
CMD ["serve"]

# From the repository's root:
#
#   docker build -f deploy/Dockerfile -t fanlog .
#   docker run -v fanlog:/data -p 127.0.0.1:8080:8080 -p 127.0.0.1:9001:9001 -e FANLOG_ADMIN_PASSWORD -e FANLOG_TLS=off fanlog
#
# That publishes the ports on loopback alone. For other machines, leave out FANLOG_TLS, mount a
# certificate, and name it with FANLOG_TLS_CERT and FANLOG_TLS_KEY.

FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /image/fanlog ./cmd/fanlog && mkdir /data

FROM scratch
COPY --from=build /image/fanlog /usr/local/bin/fanlog
COPY --from=build --chown=65532:65532 /data /data
USER 65532:65532
# Beyond loopback every client must log in, so the first start needs a user, and each needs TLS or FANLOG_TLS=off.
ENV FANLOG_DATA=/data FANLOG_BIND=0.0.0.0 FANLOG_LOG_FORMAT=json
VOLUME /data
# HTTP, RESP, MQTT and Kafka
EXPOSE 8080 9001 1883 9092
ENTRYPOINT ["/usr/local/bin/fanlog"]
CMD ["serve"]

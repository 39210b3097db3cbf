// Package amqpclients runs RabbitMQ's clients in other languages, and Celery, against a
// server with default settings. The programs are in testdata. Each takes the door's URL,
// and checks what it gets itself.
package amqpclients

# /usr/share/doc/fanlog/docs/configuration.md lists the settings.
# The data folder is /var/lib/fanlog, which fanlog.service sets.

bind: 127.0.0.1

# To serve other machines, set FANLOG_ADMIN_PASSWORD in /etc/fanlog/env, change bind
# to 0.0.0.0, and give a certificate and a key that the user fanlog can read.
#tls_cert: /etc/fanlog/cert.pem
#tls_key: /etc/fanlog/key.pem
#amqp: 5672

# shellcheck shell=bash disable=SC2034
# The servers of the update trials, each with its stock configuration. For a server S:
#
#   S_set_up     prepares it, and sets `command` and `plant`
#   S_answers    succeeds once it is up
#   S_request N  makes a round of requests, which store N and ask for the version
#   S_has_all F  succeeds if each number in the file F has been stored
#   S_is_found, S_reload, S_stop
#                use the package's own tools, which go by its pid file
#
# `plant` has a file of the new build's, a text in a reply, what that is changed to, and a part of
# the latter that a report has to show.

SERVERS=(redis nginx haproxy apache openssh postgresql mariadb)
declare -A PACKAGES=(
  [redis]='redis-server redis-tools'
  [nginx]='nginx nginx-common libssl3'
  [haproxy]='haproxy'
  [apache]='apache2 apache2-bin'
  [openssh]='openssh-server openssh-client openssh-sftp-server'
  [postgresql]='postgresql-15 postgresql-client-15 libpq5'
  [mariadb]='mariadb-server mariadb-server-core'
)

# Usage: lists_all FILE. Succeeds if stdin has each line of the file.
lists_all() { [[ -s $1 && -z $(comm -23 <(sort -u "$1") <(sort -u)) ]]; }
is_running() { kill -0 "$(head -n 1 "$1")"; }
await_end() { while is_running "$1" 2>/dev/null; do sleep 0.05; done; }
make_certificate() { make-ssl-cert generate-default-snakeoil --force-overwrite; }

# Usage: fetch_pages URL N
fetch_pages() {
  curl --fail --silent --show-error --insecure "$1/?$2" -o /dev/null &&
    [[ $(curl --silent --insecure -o /dev/null -w '%{http_code}' "$1/missing/$2") == 404 ]] &&
    ab -q -n 50 -c 4 "$1/" | grep -E '^(Failed|Non-2xx)' | tee /dev/stderr | tail -n 1 | grep -q ' 0$'
}
logged_numbers() { cat "$@" | sed -n 's|.*GET /?\([0-9]*\) .*|\1|p'; }

redis_set_up() {
  install -d -o redis /run/redis
  command=(setpriv --reuid redis --regid redis --init-groups /usr/bin/redis-server /etc/redis/redis.conf)
  plant=(usr/bin/redis-check-rdb +PONG +PUNG PUNG)
}
redis_answers() { redis-cli -e ping; }
redis_request() {
  redis-cli -e ping && redis-cli -e sadd rounds "$1" && redis-cli -e info server &&
    redis-benchmark -q -n 200 -c 4 -r 1000 -t set,get,incr
}
redis_has_all() { redis-cli smembers rounds | lists_all "$1"; }
redis_is_found() { is_running /run/redis/redis-server.pid; }
# It has no reload, but this makes it fork and write its data.
redis_reload() {
  redis-cli -e bgsave && until redis-cli info persistence | grep -q rdb_bgsave_in_progress:0; do :; done
}
redis_stop() { kill "$(cat /run/redis/redis-server.pid)" && await_end /run/redis/redis-server.pid; }

nginx_set_up() {
  make_certificate
  sed -Ei 's/# (listen 443 ssl|include snippets)/\1/' /etc/nginx/sites-available/default
  command=(/usr/sbin/nginx)
  plant=(usr/sbin/nginx '<h1>404 Not Found' '<h1>404 Not Fuond' Fuond)
}
nginx_answers() { curl --fail --silent --insecure https://127.0.0.1/; }
nginx_request() { fetch_pages https://127.0.0.1 "$1"; }
nginx_has_all() { logged_numbers /var/log/nginx/access.log* | lists_all "$1"; }
nginx_is_found() { is_running /run/nginx.pid; }
nginx_reload() {
  local before
  before=$(pgrep -f '^nginx: worker' | sort)
  nginx -s reload && while [[ $(pgrep -f '^nginx: worker' | sort) == "$before" ]]; do :; done &&
    mv /var/log/nginx/access.log "/var/log/nginx/access.log.$RANDOM" && nginx -s reopen &&
    until [[ -s /var/log/nginx/access.log ]]; do nginx_answers; done
}
nginx_stop() { nginx -s quit && await_end /run/nginx.pid; }

haproxy_set_up() {
  make_certificate
  cat /etc/ssl/{certs/ssl-cert-snakeoil.pem,private/ssl-cert-snakeoil.key} >/etc/haproxy/site.pem
  # The stock file has no proxy.
  cat >>/etc/haproxy/haproxy.cfg <<'END'
frontend site
	bind 127.0.0.1:8443 ssl crt /etc/haproxy/site.pem
	stats uri /stats
	http-request deny deny_status 404 if { path_beg /missing }
	default_backend pages
backend pages
	server one 127.0.0.1:80
END
  mkdir -p /run/haproxy
  nginx
  command=(/usr/sbin/haproxy -W -D -f /etc/haproxy/haproxy.cfg -p /run/haproxy.pid)
  plant=(usr/sbin/haproxy 'resource could not be found' 'resource could not be fuond' fuond)
}
haproxy_answers() { curl --fail --silent --insecure https://127.0.0.1:8443/; }
haproxy_request() {
  fetch_pages https://127.0.0.1:8443 "$1" &&
    curl --fail --silent --show-error --insecure https://127.0.0.1:8443/stats -o /dev/null
}
haproxy_has_all() { logged_numbers /var/log/nginx/access.log | lists_all "$1"; }
haproxy_is_found() { is_running /run/haproxy.pid; }
haproxy_worker() { curl --silent --insecure https://127.0.0.1:8443/stats | grep -o 'for pid [0-9]*'; }
haproxy_reload() {
  local before
  before=$(haproxy_worker) && kill -USR2 "$(cat /run/haproxy.pid)" &&
    while [[ $(haproxy_worker || echo "$before") == "$before" ]]; do :; done
}
haproxy_stop() { kill "$(cat /run/haproxy.pid)" && await_end /run/haproxy.pid; }

apache_set_up() {
  echo page >/var/www/html/index.html
  command=(/usr/sbin/apache2ctl start)
  plant=(usr/sbin/apache2 'requested URL was not found' 'requested URL was not fuond' fuond)
}
apache_answers() { curl --fail --silent http://127.0.0.1/; }
apache_request() { fetch_pages http://127.0.0.1 "$1"; }
apache_has_all() { logged_numbers /var/log/apache2/access.log | lists_all "$1"; }
apache_is_found() { is_running /run/apache2/apache2.pid; }
apache_reload() {
  local before
  before=$(grep -c resuming /var/log/apache2/error.log)
  apache2ctl graceful && while (($(grep -c resuming /var/log/apache2/error.log) == before)); do :; done
}
apache_stop() { apache2ctl stop && await_end /run/apache2/apache2.pid; }

openssh_set_up() {
  mkdir -p /run/sshd
  ssh-keygen -A
  rm -rf /root/.ssh
  ssh-keygen -q -t ed25519 -N '' -f /root/.ssh/id_ed25519
  cp /root/.ssh/{id_ed25519.pub,authorized_keys}
  echo 'StrictHostKeyChecking no' >/root/.ssh/config
  : >/root/.bashrc
  command=(/usr/sbin/sshd)
  plant=(usr/lib/openssh/sftp-server 'No such file' 'No such flie' flie)
}
openssh_answers() { ssh 127.0.0.1 true; }
# Natively too, it refuses connections for a moment while it executes itself anew.
openssh_request() {
  flock --shared /run/reloading ssh 127.0.0.1 "echo $1 >>/root/stored" &&
    flock --shared /run/reloading sftp -b - 127.0.0.1 <<<$'ls /etc/ssh\n-get /missing'
}
openssh_has_all() { lists_all "$1" </root/stored; }
openssh_is_found() { is_running /run/sshd.pid; }
openssh_reload() {
  local pid
  exec 9>/run/reloading && flock 9 && pid=$(cat /run/sshd.pid) && rm /run/sshd.pid && kill -HUP "$pid" &&
    until [[ -s /run/sshd.pid ]]; do sleep 0.05; done
}
openssh_stop() { kill "$(cat /run/sshd.pid)" && await_end /run/sshd.pid; }

# Over TCP, the stock configuration uses TLS.
sql() { PGPASSWORD=secret psql -h 127.0.0.1 -U trial -At -v ON_ERROR_STOP=1 "$@" trial; }
postgresql_set_up() {
  make_certificate
  pg_dropcluster 15 main
  pg_createcluster --start 15 main &&
    (cd / && runuser -u postgres -- psql -c "create user trial password 'secret'" \
      -c 'create database trial owner trial') &&
    sql -c 'create table rounds (n bigint)' &&
    PGPASSWORD=secret pgbench -h 127.0.0.1 -U trial -i -q trial && pg_ctlcluster 15 main stop || return
  command=(pg_ctlcluster 15 main start)
  plant=(usr/lib/postgresql/15/bin/postgres 'division by zero' 'division by zreo' zreo)
}
# A client that came too soon would get an error, which the other runs may not have seen.
postgresql_answers() { grep -q ^ready /var/lib/postgresql/15/main/postmaster.pid && sql -c 'select 1'; }
postgresql_request() {
  sql -c "insert into rounds values ($1)" -c 'select version(), pg_backend_pid(), now()' &&
    { sql -c 'select 1 / 0' 2>&1 || true; } | grep -q '^ERROR' &&
    PGPASSWORD=secret pgbench -h 127.0.0.1 -U trial -n -c 2 -t 10 trial
}
postgresql_has_all() { sql -c 'select n from rounds' | lists_all "$1"; }
postgresql_is_found() { pg_ctlcluster 15 main status; }
postgresql_reload() {
  local before log=/var/log/postgresql/postgresql-15-main.log
  before=$(grep -c SIGHUP $log)
  pg_ctlcluster 15 main reload && while (($(grep -c SIGHUP $log) == before)); do :; done
}
postgresql_stop() { pg_ctlcluster 15 main stop; }

mariadb_set_up() {
  install -d -o mysql /run/mysqld
  command=(/usr/sbin/mariadbd --user=mysql)
  plant=(usr/sbin/mariadbd 'Wednesday' 'Wendesday' Wendesday)
}
mariadb_answers() { mariadb -e 'create database if not exists trial; create table if not exists trial.rounds (n bigint)'; }
mariadb_request() {
  mariadb trial -e "create table t$1 (n int); drop table t$1; insert into rounds values ($1); select version(), connection_id(), now();
    select dayname('2025-01-01'), count(*), sum(n) from rounds"
}
mariadb_has_all() { mariadb trial -N -e 'select n from rounds' | lists_all "$1"; }
mariadb_is_found() { is_running /run/mysqld/mysqld.pid; }
mariadb_reload() { mariadb-admin reload && mariadb-admin flush-logs; }
mariadb_stop() { kill "$(cat /run/mysqld/mysqld.pid)" && await_end /run/mysqld/mysqld.pid; }

//! The same URLs, environments and certificates, given to `psql` and to Thresher.

use std::fs;

use thresher_testkit::Postgres;

use self::Outcome::{Alike, BothFail, Refused};
use crate::support::{Folder, has};

enum Outcome {
    /// Both log in, and the server's log has this for each: user, database and protection.
    Alike(&'static str),
    /// Neither logs in, and Thresher says this.
    BothFail(&'static str),
    /// Only `psql` logs in, and Thresher says this.
    Refused(&'static str),
}

const PLAIN: Outcome = Alike("ann orders plain");
const TLS: Outcome = Alike("ann orders TLSv1.3");

const RULES: &str = "
local all all scram-sha-256
hostssl all carl 127.0.0.1/32 cert
hostssl all sue 127.0.0.1/32 scram-sha-256
hostnossl all ned 127.0.0.1/32 scram-sha-256
host all ann,tester 127.0.0.1/32 scram-sha-256";

/// Those of PostgreSQL's manual, a modern one, and some that must not pass.
const CERTIFICATES: &str = r#"
key="-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
issue() { # name, common name, issuer, extensions, days
    openssl req -new $key -keyout $1.key -out $1.csr -subj "/CN=$2"
    signer="-CA $3.crt -CAkey $3.key -CAcreateserial"; [ $1 = $3 ] && signer="-signkey $1.key"
    printf '%b' "$4" >extensions
    openssl x509 -req -in $1.csr -days ${5:-9} $signer ${4:+-extfile extensions} -out $1.crt
    [ $1 = $3 ] || [ $3 = root ] || cat $3.crt >>$1.crt
}
openssl req -new -x509 -nodes -text -out self.crt -keyout self.key -subj /CN=localhost
issue root root root 'basicConstraints=critical,CA:true'
issue other root other 'basicConstraints=critical,CA:true'
issue middle middle root 'basicConstraints=critical,CA:true'
issue limited limited root 'basicConstraints=critical,CA:true\nnameConstraints=permitted;DNS:a.example'
issue carl carl root
issue one localhost root
issue chained localhost middle
issue modern unused root 'subjectAltName=DNS:localhost,IP:127.0.0.1'
issue elsewhere localhost root 'subjectAltName=DNS:a.example'
issue forged localhost carl
issue outside db.b.example limited 'basicConstraints=CA:false'
issue client localhost root 'extendedKeyUsage=clientAuth'
issue expired localhost root '' -1
openssl pkey -in carl.key -aes128 -passout pass:phrase -out locked.key
touch index; printf '[ca]\ndefault_ca=c\n[c]\ndatabase=index\ndefault_md=sha256\n' >ca.cnf
openssl ca -config ca.cnf -gencrl -crldays 9 -cert root.crt -keyfile root.key -out root.crl
chmod 600 *.key
"#;

struct Setting {
    server: Postgres,
    folder: Folder,
}

impl Setting {
    fn new() -> Option<Self> {
        let server = has(&["psql", "openssl"]).then(Postgres::start_or_skip)?.unwrap()?;
        for user in ["ann", "carl", "sue", "ned"] {
            server.sql(&format!("CREATE ROLE {user} SUPERUSER LOGIN PASSWORD 'se:cret'")).unwrap();
        }
        for database in ["orders", "ann"] {
            server.sql(&format!("CREATE DATABASE {database}")).unwrap();
        }
        fs::write(server.folder().join("data/pg_hba.conf"), RULES).unwrap();
        server.configure("log_connections = on\nfsync = off").unwrap();
        let socket = format!("unix_socket_directories = '{}'", server.folder().display());
        server.configure(&socket).unwrap();
        server.restart().unwrap();
        Some(Self { server, folder: Folder::new() })
    }

    fn present(&self, name: &str) {
        let copy = format!("cp {name}.crt data/server.crt; cp {name}.key data/server.key");
        self.server.shell(&copy).unwrap();
        self.server.configure("ssl = on\nssl_ca_file = '../root.crt'").unwrap();
        self.server.restart().unwrap();
    }

    /// What a command said, and how the server says that it logged in.
    fn observe(&self, setup: &str, command: &str) -> (String, Vec<String>) {
        let log = || fs::read_to_string(self.server.folder().join("log")).unwrap();
        let (known, port, folder) = (log().len(), self.server.port(), self.server.folder());
        // Port 0 is no port, so a case that names none can reach no other server.
        let ran = self.folder.run(&format!(
            "unset $(env | grep -o '^PG[A-Z_]*'); export HOME=$(mktemp -d -p \"$PWD\") PGPORT=0
            cd; mkdir .postgresql; umask 077; PORT={port} AT={}; HOST=127.0.0.1:$PORT
            ANN=postgres://ann:se%3Acret@$HOST/orders
            NAMED=\"postgres://ann:se%3Acret@localhost:$PORT/orders?hostaddr=127.0.0.1\"
            set -a; {setup}\n{command}",
            folder.display()
        ));
        let log = log();
        let lines = log[known..].lines().filter(|line| line.contains("connection authorized"));
        let mut logins: Vec<_> = lines
            .map(|line| {
                let word = |name| line.split(name).nth(1)?.split([' ', ',']).next();
                let [user, database] = ["user=", "database="].map(|name| word(name).unwrap());
                format!("{user} {database} {}", word("protocol=").unwrap_or("plain"))
            })
            .collect();
        logins.dedup();
        (ran.stderr, logins)
    }

    #[track_caller]
    fn compare(&self, cases: &[(&str, &str, Outcome)]) {
        for (setup, url, outcome) in cases {
            let (psql_said, psql) = self.observe(setup, &format!("psql -Xwc '' \"{url}\""));
            let (said, thresher) =
                self.observe(setup, &format!("thresher status --store \"{url}\""));
            let case =
                format!("{setup} {url}\npsql: {psql:?} {psql_said}\nours: {thresher:?} {said}");
            assert!(!said.contains("cret"), "{case}");
            let holds = match outcome {
                Alike(login) => psql == [*login] && thresher == psql && said.contains("no store"),
                BothFail(cause) => psql.is_empty() && thresher.is_empty() && said.contains(cause),
                Refused(cause) => psql.len() == 1 && thresher.is_empty() && said.contains(cause),
            };
            assert!(holds, "{case}");
        }
    }
}

#[test]
fn hosts_logins_and_passwords_are_found_as_psql_finds_them() {
    let Some(setting) = Setting::new() else { return };
    let all = "PGHOST=127.0.0.1 PGPORT=$PORT PGUSER=ann PGPASSWORD=se:cret PGDATABASE=orders";
    let passwords = r"printf '%s\n' '*:*:*:sue:no' 127.0.0.1:$PORT':*:ann:se\:cret' >.pgpass";
    let service = r"printf '[a]\nport=0\n[b]\nhost=127.0.0.1\nport=%s\ndbname=orders\n' $PORT >.pg_service.conf";
    setting.compare(&[
        ("", "$ANN", PLAIN),
        (all, "postgres://", PLAIN),
        (all, "postgres:///ann", Alike("ann ann plain")),
        (all, "postgres://ned@", Alike("ned orders plain")),
        ("", "postgres://ann:se%3Acret@$HOST", Alike("ann ann plain")),
        ("", "postgres://ann:se%3Acret@127.0.0.1/orders?port=$PORT", PLAIN),
        (
            "",
            "postgres://a:b@127.0.0.1:0/c?port=$PORT&user=ann&password=se:cret&dbname=orders",
            PLAIN,
        ),
        ("", "postgres://ann:se%3Acret@:$PORT/orders?hostaddr=127.0.0.1", PLAIN),
        ("PGHOSTADDR=127.0.0.1", "postgres://ann:se%3Acret@db.invalid:$PORT/orders", PLAIN),
        ("PGSSLMODE=require", "postgres://ann:se%3Acret@:$PORT/orders?host=$AT", PLAIN),
        ("", "$ANN?host=$AT/absent,127.0.0.1", PLAIN),
        (passwords, "postgres://ann@$HOST/orders", PLAIN),
        (&format!("{passwords}; mv .pgpass p; PGPASSFILE=p"), "postgres://ann@$HOST/orders", PLAIN),
        (
            &format!("{passwords}; chmod 644 .pgpass"),
            "postgres://ann@$HOST/orders",
            BothFail("chmod 600"),
        ),
        (
            &format!("{passwords}; PGPASSWORD=no"),
            "postgres://ann@$HOST/orders",
            BothFail("authentication failed"),
        ),
        (service, "postgres://ann:se%3Acret@?service=b", PLAIN),
        (&format!("{service}; PGSERVICE=b PGDATABASE=ann"), "postgres://ann:se%3Acret@", PLAIN),
        ("PGSERVICE=absent PGSYSCONFDIR=.", "$ANN", BothFail("no service file defines")),
        ("", "$ANN?target_session_attrs=primary&gssencmode=disable&client_encoding=LATIN1", PLAIN),
        (
            "PGGSSENCMODE=prefer PGCLIENTENCODING=auto",
            "$ANN?keepalives_count=3&connect_timeout=0",
            PLAIN,
        ),
        ("PGGSSENCMODE=require", "$ANN", BothFail("`gssencmode` (from PGGSSENCMODE)")),
        ("", "$ANN?host=$AT&requirepeer=$(stat -c %U $AT)", Refused("`requirepeer`")),
        ("PGSSLMODE=require", "$ANN", BothFail("does not support TLS")),
        ("PGREQUIRESSL=1", "$ANN", BothFail("does not support TLS")),
        ("", "$ANN?ssl=true", BothFail("does not support TLS")),
        ("PGSSLMODE=verify-full", "$ANN", BothFail("")),
        ("PGSSLMODE=require", "$ANN?sslmode=disable", PLAIN),
        ("PGSSLMODE=always", "$ANN", BothFail("`sslmode` (from PGSSLMODE) must be")),
        ("PGCHANNELBINDING=require", "$ANN", BothFail("channel binding")),
    ]);
    // `psql` takes this as `verify-full` from version 16 on, and as a file's name before.
    let (said, logins) = setting.observe("", "thresher status --store $ANN?sslrootcert=system");
    assert!(logins.is_empty(), "{said}");
}

#[test]
fn certificates_protect_as_they_do_for_psql() {
    let Some(setting) = Setting::new() else { return };
    setting.server.shell(CERTIFICATES).unwrap();
    let full = "PGSSLMODE=verify-full PGSSLROOTCERT=$AT/root.crt";
    let carl = "postgres://carl@$HOST/orders";

    setting.present("self");
    setting.compare(&[
        ("", "$ANN", TLS),
        ("", "$ANN?sslmode=disable", PLAIN),
        ("", "$ANN?sslmode=allow", PLAIN),
        ("", "$ANN?sslmode=allow&user=sue", Alike("sue orders TLSv1.3")),
        ("", "$ANN?sslmode=prefer&user=ned", Alike("ned orders plain")),
        ("", "$ANN?sslmode=require&user=ned", BothFail("pg_hba.conf")),
        ("", "$ANN?sslmode=require&channel_binding=require", TLS),
        ("", "$ANN?sslmode=verify-ca&sslrootcert=$AT/self.crt", TLS),
        ("", "$NAMED&sslmode=verify-full&sslrootcert=$AT/self.crt", TLS),
        ("", "$ANN?sslmode=verify-full&sslrootcert=$AT/self.crt", BothFail("not valid for name")),
        ("", "$ANN?sslmode=require&sslrootcert=$AT/root.crt", BothFail("UnknownIssuer")),
        ("cp $AT/root.crt .postgresql", "$ANN?sslmode=require", BothFail("UnknownIssuer")),
        ("cp $AT/root.crt .postgresql", "$ANN", PLAIN),
        ("PGSSLMODE=verify-full", "$NAMED", BothFail("certificate")),
        ("PGSSLMAXPROTOCOLVERSION=TLSv1.2", "$ANN", Alike("ann orders TLSv1.2")),
        ("", "$ANN?sslmode=require&sslrootcert=absent", Refused("`sslrootcert`: absent")),
        ("", carl, BothFail("valid client certificate")),
        (
            "PGSSLCERT=$AT/carl.crt PGSSLKEY=k; cp $AT/carl.key k",
            carl,
            Alike("carl orders TLSv1.3"),
        ),
        (
            "for it in crt key; do cp $AT/carl.$it .postgresql/postgresql.$it; done",
            carl,
            Alike("carl orders TLSv1.3"),
        ),
        (
            "PGSSLCERT=$AT/carl.crt PGSSLKEY=k; cp $AT/carl.key k; chmod 644 k",
            carl,
            BothFail("chmod 600"),
        ),
        (
            "PGSSLCERT=$AT/carl.crt PGSSLKEY=k; cp $AT/locked.key k",
            &format!("{carl}?sslpassword=phrase"),
            Refused("`sslpassword`"),
        ),
    ]);
    setting.present("one");
    setting.compare(&[
        (full, "$NAMED", TLS),
        (full, "$NAMED&ssl_max_protocol_version=TLSv1.2", Alike("ann orders TLSv1.2")),
        (full, "$NAMED&sslrootcert=$AT/other.crt", BothFail("UnknownIssuer")),
        (full, "$NAMED&sslcrl=$AT/root.crl", Refused("`sslcrl`")),
        ("", "$ANN?sslmode=require", TLS),
    ]);
    for (certificate, url, outcome) in [
        ("chained", "$NAMED", TLS),
        ("modern", "$ANN", TLS),
        ("elsewhere", "$NAMED", BothFail("not valid for name")),
        ("forged", "$NAMED", BothFail("invalid peer certificate")),
        ("outside", "$NAMED&host=db.b.example", BothFail("invalid peer certificate")),
        ("client", "$NAMED", BothFail("invalid peer certificate")),
        ("expired", "$NAMED", BothFail("Expired")),
    ] {
        setting.present(certificate);
        setting.compare(&[(full, url, outcome)]);
    }
}

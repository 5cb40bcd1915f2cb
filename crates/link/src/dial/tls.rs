//! TLS to the web server in front of a relay. It gets a link through a firewall; Noise is what protects the link.

use std::net::TcpStream;
use std::sync::{Arc, LazyLock};

use base::error::{Error, Result};
use futures_rustls::TlsConnector;
use futures_rustls::client::TlsStream;
use futures_rustls::pki_types::ServerName;
use futures_rustls::rustls::{self, ClientConfig, RootCertStore};
use smol::Async;

use super::error::{DialError, Leg};

/// Trusts the public authorities, and those of this machine or of `SSL_CERT_FILE`.
static CONFIG: LazyLock<Arc<ClientConfig>> = LazyLock::new(|| {
    let mut roots = RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.into() };
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    let builder = ClientConfig::builder_with_provider(rustls_graviola::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().expect("the provider has suites for them");
    builder.with_root_certificates(roots).with_no_client_auth().into()
});

/// The provider of ciphers is written for these, and panics without them.
fn has_instructions() -> bool {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::is_x86_feature_detected as has;
        has!("aes") && has!("pclmulqdq") && has!("bmi1") && has!("bmi2") && has!("adx") && has!("avx2")
    }
    #[cfg(target_arch = "aarch64")]
    {
        use std::arch::is_aarch64_feature_detected as has;
        has!("aes") && has!("pmull") && has!("sha2")
    }
}

pub(super) struct Tls(ServerName<'static>);

impl Tls {
    pub(super) fn new(host: &str) -> Result<Self> {
        if !has_instructions() {
            return Err(Error::input(
                "this processor lacks the AES, AVX2 or ADX instructions that wss:// needs here. Reach the relay by \
                 ws:// or HOST:PORT; the link is encrypted either way",
            ));
        }
        let name = ServerName::try_from(host.to_owned());
        name.map(Self).map_err(|_| Error::input(format!("{host:?} is not a name that a certificate can have")))
    }

    pub(super) async fn connect(
        &self,
        stream: Async<TcpStream>,
    ) -> std::result::Result<TlsStream<Async<TcpStream>>, DialError> {
        TlsConnector::from(CONFIG.clone()).connect(self.0.clone(), stream).await.map_err(|error| {
            let problem = format!("TLS with {} failed: {error}", self.0.to_str());
            match error.get_ref().and_then(|inner| inner.downcast_ref()) {
                Some(rustls::Error::InvalidCertificate(_)) => DialError::lasting(
                    Leg::Relay,
                    format!("{problem}. If your own authority signs it, name that one's certificate in SSL_CERT_FILE"),
                ),
                Some(rustls::Error::InvalidMessage(_)) => DialError::lasting(
                    Leg::Relay,
                    format!("{problem}. Only a web server in front of a relay speaks TLS"),
                ),
                _ => DialError::passing(Leg::Relay, problem),
            }
        })
    }
}

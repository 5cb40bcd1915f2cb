//! A party's X25519 key pair: the secret half in a file of its own, the public half in the job.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use base::error::{Error, Result};
use base::files;
use base::secret::{self, Created};
use curve25519_dalek::MontgomeryPoint;
use hex::FromHex;

/// A key file is one line: this word, the version and the key.
const HEADING: &str = "cotangent-secret-key";
const VERSION: &str = "1";
const FILE_LIMIT: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct PublicKey(pub [u8; 32]);

#[derive(Clone)]
pub struct SecretKey(pub [u8; 32]);

impl FromStr for PublicKey {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let bytes = FromHex::from_hex(text.trim())
            .map_err(|_| "a public key is the 64 hex digits that `cotangent keygen` prints")?;
        // A point of small order shares the same secret with everyone, so anyone could pass for its owner.
        if MontgomeryPoint(bytes).mul_clamped([1; 32]).to_bytes() == [0; 32] {
            return Err("that key would let anyone in; make one with `cotangent keygen`");
        }
        Ok(Self(bytes))
    }
}

impl TryFrom<String> for PublicKey {
    type Error = &'static str;

    fn try_from(text: String) -> std::result::Result<Self, Self::Error> {
        text.parse()
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&hex::encode(self.0))
    }
}

impl fmt::Debug for SecretKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the secret half of {}", self.public())
    }
}

impl SecretKey {
    pub fn public(&self) -> PublicKey {
        PublicKey(MontgomeryPoint::mul_base_clamped(self.0).to_bytes())
    }

    /// Draws a key and stores it in a new file, which no one else can read at any moment.
    pub fn create(path: &Path) -> Result<Self> {
        let bytes = secret::random_bytes()?;
        match secret::create_file(path, &format!("{HEADING} {VERSION} {}\n", hex::encode(bytes)))? {
            Created::New => Ok(Self(bytes)),
            Created::AlreadyThere => Err(Error::input(format!(
                "{} exists, and is never overwritten. Choose another name, or see its public key with --show",
                path.display()
            ))),
        }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let wrong = |problem: &str| Error::input(format!("{}: {problem}", path.display()));
        let text = files::read_text(path, FILE_LIMIT)?;
        let bytes = match text.split_whitespace().collect::<Vec<_>>()[..] {
            [HEADING, VERSION, digits] => FromHex::from_hex(digits).ok(),
            [HEADING, version, ..] if version != VERSION && version.parse::<u32>().is_ok() => {
                return Err(wrong(&format!("it is a key of version {version}; this program reads version {VERSION}")));
            }
            _ => None,
        };
        let bytes = bytes.ok_or_else(|| wrong("it is not a secret key as `cotangent keygen` writes one"))?;
        if let Some(remedy) = secret::remedy_if_open(path)? {
            return Err(wrong(&format!("other users have access to this secret key. Run: {remedy}")));
        }
        Ok(Self(bytes))
    }
}

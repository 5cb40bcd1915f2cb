//! Messages as bytes: bincode with fixed-width integers, and lengths that cannot reserve more than has arrived.

use std::io;

use autodiff::tensor::{Precision, Tensor};
use bincode::config::{Configuration, Fixint, LittleEndian};
use bincode::de::read::Reader;
use bincode::de::{Decode, Decoder};
use bincode::enc::write::Writer;
use bincode::enc::{Encode, Encoder};
use bincode::error::{DecodeError, EncodeError};
use bytemuck::Pod;

use super::Message;

/// It has no limit of its own, so a sequence must be a [`List`]: a `Vec` would reserve whatever its count claims.
const CONFIGURATION: Configuration<LittleEndian, Fixint> = bincode::config::standard().with_fixed_int_encoding();

/// Appends a message: its prefix, then its fields.
pub(crate) fn encode<M: Message>(message: &M, bytes: &mut Vec<u8>) {
    bytes.extend_from_slice(M::PREFIX);
    append(message, bytes);
}

/// The message that starts `bytes`, and its length.
pub(crate) fn decode<M: Message>(bytes: &[u8]) -> Result<(M, usize), String> {
    let fields = bytes.strip_prefix(M::PREFIX).ok_or("it is not of the kind that was due")?;
    let (message, length) = first(fields)?;
    Ok((message, M::PREFIX.len() + length))
}

/// Appends any value, in the encoding of messages.
pub(crate) fn append(value: &impl Encode, bytes: &mut Vec<u8>) {
    write(value, bytes).expect("memory takes any value");
}

pub(crate) fn write(value: &impl Encode, mut sink: &mut (impl io::Write + ?Sized)) -> io::Result<()> {
    match bincode::encode_into_std_write(value, &mut sink, CONFIGURATION) {
        Ok(_) => Ok(()),
        Err(EncodeError::Io { inner, .. }) => Err(inner),
        Err(other) => Err(io::Error::other(other)),
    }
}

/// The value that starts `bytes`, and its length.
pub(crate) fn first<T: Decode<()>>(bytes: &[u8]) -> Result<(T, usize), String> {
    bincode::decode_from_slice(bytes, CONFIGURATION).map_err(describe)
}

fn describe(error: DecodeError) -> String {
    match error {
        DecodeError::UnexpectedEnd { .. } => "it is cut short".into(),
        DecodeError::UnexpectedVariant { found, .. } => format!("its tag {found} is unknown"),
        DecodeError::Other(problem) => problem.into(),
        other => other.to_string(),
    }
}

/// A sequence behind a 32-bit count.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct List<T>(pub(crate) Vec<T>);

impl<T> FromIterator<T> for List<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self(items.into_iter().collect())
    }
}

impl<T: Encode> Encode for List<T> {
    fn encode<E: Encoder>(&self, encoder: &mut E) -> Result<(), EncodeError> {
        (self.0.len() as u32).encode(encoder)?;
        self.0.iter().try_for_each(|item| item.encode(encoder))
    }
}

impl<C, T: Decode<C>> Decode<C> for List<T> {
    fn decode<D: Decoder<Context = C>>(decoder: &mut D) -> Result<Self, DecodeError> {
        let count = u32::decode(decoder)? as usize;
        let mut items = Vec::with_capacity(count.min(1024));
        for _ in 0..count {
            items.push(T::decode(decoder)?);
        }
        Ok(Self(items))
    }
}

impl<'a, C, T: Decode<C>> bincode::BorrowDecode<'a, C> for List<T> {
    fn borrow_decode<D: bincode::de::BorrowDecoder<'a, Context = C>>(decoder: &mut D) -> Result<Self, DecodeError> {
        Self::decode(decoder)
    }
}

/// A [`List`] in its bytes, but copied whole instead of item by item.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Bulk<T>(pub(crate) Vec<T>);

impl<T: Pod> Encode for Bulk<T> {
    fn encode<E: Encoder>(&self, encoder: &mut E) -> Result<(), EncodeError> {
        (self.0.len() as u32).encode(encoder)?;
        encoder.writer().write(bytemuck::cast_slice(&self.0))
    }
}

impl<C, T: Pod> Decode<C> for Bulk<T> {
    fn decode<D: Decoder<Context = C>>(decoder: &mut D) -> Result<Self, DecodeError> {
        let length = u32::decode(decoder)? as usize * size_of::<T>();
        let items = decoder.reader().peek_read(length).map(bytemuck::pod_collect_to_vec);
        let items = items.ok_or(DecodeError::UnexpectedEnd { additional: length })?;
        decoder.reader().consume(length);
        Ok(Self(items))
    }
}

impl<'a, C, T: Pod> bincode::BorrowDecode<'a, C> for Bulk<T> {
    fn borrow_decode<D: bincode::de::BorrowDecoder<'a, Context = C>>(decoder: &mut D) -> Result<Self, DecodeError> {
        Self::decode(decoder)
    }
}

/// Lets a tensor cross the wire without making bincode a part of its public interface.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Packed(pub(crate) std::sync::Arc<Tensor>);

impl Packed {
    pub(crate) fn new(tensor: Tensor) -> Self {
        Self(tensor.into())
    }

    pub(crate) fn into_tensor(self) -> Tensor {
        std::sync::Arc::unwrap_or_clone(self.0)
    }
}

impl Encode for Packed {
    fn encode<E: Encoder>(&self, encoder: &mut E) -> Result<(), EncodeError> {
        let tensor = &self.0;
        (tensor.precision().bytes() as u8, tensor.rows() as u32, tensor.columns() as u32).encode(encoder)?;
        encoder.writer().write(tensor.bytes())
    }
}

impl<C> Decode<C> for Packed {
    fn decode<D: Decoder<Context = C>>(decoder: &mut D) -> Result<Self, DecodeError> {
        let (width, rows, columns) = <(u8, u32, u32)>::decode(decoder)?;
        let (rows, columns) = (rows as usize, columns as usize);
        let precision = match width {
            4 => Precision::F32,
            8 => Precision::F64,
            _ => return Err(DecodeError::Other("a tensor's values are neither 4 nor 8 bytes wide")),
        };
        if rows == 0 || columns == 0 {
            return Err(DecodeError::Other("a tensor is empty"));
        }
        let length = rows.saturating_mul(columns).saturating_mul(precision.bytes());
        let bytes = decoder.reader().peek_read(length);
        let tensor = bytes.and_then(|bytes| Tensor::from_bytes(precision, rows, columns, bytes));
        let tensor = tensor.ok_or(DecodeError::UnexpectedEnd { additional: length })?;
        decoder.reader().consume(length);
        Ok(Self::new(tensor))
    }
}

bincode::impl_borrow_decode!(Packed);

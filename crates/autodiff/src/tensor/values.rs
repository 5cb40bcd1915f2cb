//! A tensor's values, at either precision.

use std::cell::RefCell;

use super::spare::{self, Spare, Spares, ThreadSpares};

#[derive(Clone, Debug)]
pub enum Values {
    F32(Vec<f32>),
    F64(Vec<f64>),
}

impl Drop for Values {
    fn drop(&mut self) {
        match self {
            Self::F32(values) => spare::give(std::mem::take(values)),
            Self::F64(values) => spare::give(std::mem::take(values)),
        }
    }
}

/// A type that a tensor can hold. Precisions are checked where tensors enter, so a mismatch here is a bug.
pub trait Stored: Spare {
    fn wrap(values: Vec<Self>) -> Values;
    fn view(values: &Values) -> &[Self];
    fn view_mut(values: &mut Values) -> &mut [Self];
}

macro_rules! stored {
    ($type:ty, $variant:ident) => {
        impl Spare for $type {
            fn spares() -> &'static ThreadSpares<Self> {
                thread_local!(static SPARES: RefCell<Spares<$type>> = RefCell::default());
                &SPARES
            }
        }

        impl Stored for $type {
            fn wrap(values: Vec<Self>) -> Values {
                Values::$variant(values)
            }
            fn view(values: &Values) -> &[Self] {
                let Values::$variant(values) = values else { unreachable!("mixed precisions") };
                values
            }
            fn view_mut(values: &mut Values) -> &mut [Self] {
                let Values::$variant(values) = values else { unreachable!("mixed precisions") };
                values
            }
        }
    };
}

stored!(f32, F32);
stored!(f64, F64);

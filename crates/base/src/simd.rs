//! Which instructions the kernels run on.

use std::sync::LazyLock;

use fearless_simd::Level;

const VARIABLE: &str = "COTANGENT_SIMD";

/// An instruction set, with the proof that this processor has it. Vectors without a fused multiply-add get no path.
#[derive(Clone, Copy, Debug)]
pub enum Path {
    Scalar,
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::Avx512),
    #[cfg(target_arch = "aarch64")]
    Neon(fearless_simd::Neon),
}

/// Evaluates `$body` under the path's target features, with `$simd` as its token. `fearless_simd::dispatch!` would
/// also compile every kernel for two SSE levels.
#[macro_export]
macro_rules! on_path {
    ($path:expr, $simd:ident => $body:expr) => {
        $crate::on_path!($path, $simd => $body, scalar => {
            let $simd = fearless_simd::Fallback::new();
            $body
        })
    };
    ($path:expr, $simd:ident => $body:expr, scalar => $scalar:expr) => {
        match $path {
            Path::Scalar => $scalar,
            #[cfg(target_arch = "x86_64")]
            Path::Avx2($simd) => fearless_simd::Simd::vectorize($simd, #[inline(always)] || $body),
            #[cfg(target_arch = "x86_64")]
            Path::Avx512($simd) => fearless_simd::Simd::vectorize($simd, #[inline(always)] || $body),
            #[cfg(target_arch = "aarch64")]
            Path::Neon($simd) => fearless_simd::Simd::vectorize($simd, #[inline(always)] || $body),
        }
    };
}

impl Path {
    /// The paths of this processor by name, fastest first.
    pub fn available() -> Vec<(&'static str, Self)> {
        let level = Level::new();
        let paths = [
            #[cfg(target_arch = "x86_64")]
            level.as_avx512().map(|simd| ("avx512", Self::Avx512(simd))),
            #[cfg(target_arch = "x86_64")]
            level.as_avx2().map(|simd| ("avx2", Self::Avx2(simd))),
            #[cfg(target_arch = "aarch64")]
            level.as_neon().map(|simd| ("neon", Self::Neon(simd))),
            Some(("scalar", Self::Scalar)),
        ];
        paths.into_iter().flatten().collect()
    }

    /// The empty name asks for the fastest path.
    pub fn named(wanted: &str) -> Result<Self, String> {
        let paths = Self::available();
        let found = paths.iter().find(|(name, _)| wanted.is_empty() || *name == wanted);
        found.map(|&(_, path)| path).ok_or_else(|| {
            let names = paths.iter().map(|&(name, _)| name).collect::<Vec<_>>().join(", ");
            format!("{VARIABLE} is {wanted:?}, which this processor does not offer. Unset it, or use one of: {names}.")
        })
    }

    pub fn from_environment() -> &'static Result<Self, String> {
        static CHOICE: LazyLock<Result<Path, String>> =
            LazyLock::new(|| Path::named(&std::env::var_os(VARIABLE).unwrap_or_default().to_string_lossy()));
        &CHOICE
    }

    #[inline]
    pub fn selected() -> Self {
        match Self::from_environment() {
            Ok(path) => *path,
            Err(_) => Self::available()[0].1,
        }
    }
}

/// Runs `work` compiled for the widest vectors of this processor. Only code that is inlined into it gains, so mark
/// the closure `#[inline(always)]`.
#[inline(always)]
pub fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    on_path!(Path::selected(), _simd => work())
}

//! Why a check could not be carried out. A disagreement with the model is a result, not an error.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot load the NVIDIA driver: {0}")]
    NoDriver(#[from] libloading::Error),
    #[error("{call} failed with {name}")]
    Driver { call: &'static str, name: String },
    #[error("the driver rejected the PTX:\n{0}")]
    Jit(String),
    #[error("kernel `{kernel}` takes parameters of {expected:?} bytes, but was given {given:?}")]
    Arguments { kernel: String, expected: Vec<usize>, given: Vec<usize> },
    #[error("Nsight Compute: {0}")]
    Profiler(String),
    #[error("{kernel}: {source}")]
    InKernel { kernel: String, source: Box<Error> },
    #[error(transparent)]
    Ptxlens(#[from] ptxlens::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Error {
    pub(crate) fn in_kernel(self, kernel: &str) -> Self {
        Self::InKernel { kernel: kernel.to_owned(), source: Box::new(self) }
    }
}

pub type Result<T> = std::result::Result<T, Error>;

//! The codes that CUDA's functions return. The driver and the runtime number them alike.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status(pub u32);

pub type Result<T = ()> = std::result::Result<T, Status>;

macro_rules! statuses {
    ($($code:literal $name:ident $runtime:literal $text:literal)*) => {
        #[allow(dead_code, reason = "programs may ask for the name of a code that is never returned")]
        impl Status {
            $(pub const $name: Self = Self($code);)*
        }
        const WORDS: &[(u32, &str, &str, &str)] = &[$(($code, stringify!($name), $runtime, $text)),*];
    };
}

statuses! {
    1 INVALID_VALUE "InvalidValue" "invalid argument"
    2 OUT_OF_MEMORY "MemoryAllocation" "out of memory"
    3 NOT_INITIALIZED "InitializationError" "initialization error"
    4 DEINITIALIZED "CudartUnloading" "driver shutting down"
    9 INVALID_CONFIGURATION "InvalidConfiguration" "invalid configuration argument"
    12 INVALID_PITCH "InvalidPitchValue" "invalid pitch argument"
    13 INVALID_SYMBOL "InvalidSymbol" "invalid device symbol"
    21 INVALID_DIRECTION "InvalidMemcpyDirection" "invalid copy direction for memcpy"
    52 MISSING_CONFIGURATION "MissingConfiguration" "__global__ function call is not configured"
    98 INVALID_FUNCTION "InvalidDeviceFunction" "invalid device function"
    100 NO_DEVICE "NoDevice" "no CUDA-capable device is detected"
    101 INVALID_DEVICE "InvalidDevice" "invalid device ordinal"
    200 INVALID_IMAGE "InvalidKernelImage" "device kernel image is invalid"
    201 INVALID_CONTEXT "DeviceUninitialized" "invalid device context"
    209 NO_BINARY_FOR_GPU "NoKernelImageForDevice" "no kernel image is available for execution on the device"
    215 UNSUPPORTED_LIMIT "UnsupportedLimit" "limit is not supported on this architecture"
    218 INVALID_PTX "InvalidPtx" "a PTX JIT compilation failed"
    301 FILE_NOT_FOUND "FileNotFound" "file not found"
    400 INVALID_HANDLE "InvalidResourceHandle" "invalid resource handle"
    500 NOT_FOUND "SymbolNotFound" "named symbol not found"
    600 NOT_READY "NotReady" "device not ready"
    700 ILLEGAL_ADDRESS "IllegalAddress" "an illegal memory access was encountered"
    701 LAUNCH_OUT_OF_RESOURCES "LaunchOutOfResources" "too many resources requested for launch"
    702 LAUNCH_TIMEOUT "LaunchTimeout" "the launch timed out and was terminated"
    709 CONTEXT_IS_DESTROYED "ContextIsDestroyed" "context is destroyed"
    710 ASSERT "Assert" "device-side assert triggered"
    712 HOST_MEMORY_ALREADY_REGISTERED "HostMemoryAlreadyRegistered" "part or all of the requested memory range is already mapped"
    713 HOST_MEMORY_NOT_REGISTERED "HostMemoryNotRegistered" "pointer does not correspond to a registered memory region"
    715 ILLEGAL_INSTRUCTION "IllegalInstruction" "an illegal instruction was encountered"
    716 MISALIGNED_ADDRESS "MisalignedAddress" "misaligned address"
    717 INVALID_ADDRESS_SPACE "InvalidAddressSpace" "operation not supported on global/shared address space"
    719 LAUNCH_FAILED "LaunchFailure" "unspecified launch failure"
    720 COOPERATIVE_LAUNCH_TOO_LARGE "CooperativeLaunchTooLarge" "too many blocks in cooperative launch"
    801 NOT_SUPPORTED "NotSupported" "operation not supported"
    999 UNKNOWN "Unknown" "unknown error"
}

pub struct Words {
    pub driver_name: String,
    pub runtime_name: String,
    pub description: &'static str,
}

impl Status {
    pub fn words(self) -> Option<Words> {
        let (driver_name, runtime_name, description) = match self.0 {
            0 => ("CUDA_SUCCESS".to_owned(), "cudaSuccess".to_owned(), "no error"),
            code => {
                let &(_, driver, runtime, text) = WORDS.iter().find(|words| words.0 == code)?;
                (format!("CUDA_ERROR_{driver}"), format!("cudaError{runtime}"), text)
            }
        };
        Some(Words { driver_name, runtime_name, description })
    }
}

/// Fails with `INVALID_VALUE` unless an argument is as it has to be.
pub fn require(condition: bool) -> Result {
    condition.then_some(()).ok_or(Status::INVALID_VALUE)
}

//! The codes that CUDA's functions return. The driver and the runtime number them alike.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status(pub u32);

pub type Result<T = ()> = std::result::Result<T, Status>;

pub struct Words {
    pub driver_name: Option<String>,
    pub runtime_name: Option<String>,
    pub description: &'static str,
}

impl Status {
    pub const INVALID_VALUE: Self = Self(1);
    pub const OUT_OF_MEMORY: Self = Self(2);
    pub const NOT_INITIALIZED: Self = Self(3);
    pub const DEINITIALIZED: Self = Self(4);
    pub const INVALID_CONFIGURATION: Self = Self(9);
    pub const INVALID_PITCH: Self = Self(12);
    pub const INVALID_SYMBOL: Self = Self(13);
    pub const INVALID_CHANNELS: Self = Self(20);
    pub const INVALID_DIRECTION: Self = Self(21);
    pub const INVALID_FILTER: Self = Self(26);
    pub const DEVICE_UNAVAILABLE: Self = Self(46);
    pub const MISSING_CONFIGURATION: Self = Self(52);
    pub const INVALID_FUNCTION: Self = Self(98);
    pub const NO_DEVICE: Self = Self(100);
    pub const INVALID_DEVICE: Self = Self(101);
    pub const INVALID_IMAGE: Self = Self(200);
    pub const INVALID_CONTEXT: Self = Self(201);
    pub const NO_BINARY_FOR_GPU: Self = Self(209);
    pub const PEER_ACCESS_UNSUPPORTED: Self = Self(217);
    pub const INVALID_PTX: Self = Self(218);
    pub const UNSUPPORTED_PTX_VERSION: Self = Self(222);
    pub const FILE_NOT_FOUND: Self = Self(301);
    pub const OPERATING_SYSTEM: Self = Self(304);
    pub const INVALID_HANDLE: Self = Self(400);
    pub const ILLEGAL_STATE: Self = Self(401);
    pub const NOT_FOUND: Self = Self(500);
    pub const NOT_READY: Self = Self(600);
    pub const ILLEGAL_ADDRESS: Self = Self(700);
    pub const LAUNCH_OUT_OF_RESOURCES: Self = Self(701);
    pub const LAUNCH_TIMEOUT: Self = Self(702);
    pub const PEER_ACCESS_NOT_ENABLED: Self = Self(705);
    pub const CONTEXT_IS_DESTROYED: Self = Self(709);
    pub const ASSERT: Self = Self(710);
    pub const HOST_MEMORY_ALREADY_REGISTERED: Self = Self(712);
    pub const HOST_MEMORY_NOT_REGISTERED: Self = Self(713);
    pub const MISALIGNED_ADDRESS: Self = Self(716);
    pub const INVALID_ADDRESS_SPACE: Self = Self(717);
    pub const LAUNCH_FAILED: Self = Self(719);
    pub const COOPERATIVE_LAUNCH_TOO_LARGE: Self = Self(720);
    pub const NOT_PERMITTED: Self = Self(800);
    pub const NOT_SUPPORTED: Self = Self(801);
    pub const CAPTURE_UNSUPPORTED: Self = Self(900);
    pub const CAPTURE_INVALIDATED: Self = Self(901);
    pub const CAPTURE_MERGE: Self = Self(902);
    pub const CAPTURE_UNMATCHED: Self = Self(903);
    pub const CAPTURE_UNJOINED: Self = Self(904);
    pub const CAPTURE_ISOLATION: Self = Self(905);
    pub const CAPTURE_IMPLICIT: Self = Self(906);
    pub const CAPTURED_EVENT: Self = Self(907);
    pub const CAPTURE_WRONG_THREAD: Self = Self(908);
    pub const GRAPH_UPDATE_FAILURE: Self = Self(910);
    pub const INVALID_CLUSTER_SIZE: Self = Self(912);
    pub const UNKNOWN: Self = Self(999);
    /// Not CUDA's. The call has done nothing, and the shim is to make it again in a moment.
    pub const AGAIN: Self = Self(u32::MAX);

    pub fn words(self) -> Option<Words> {
        if self.0 == 0 {
            let [driver_name, runtime_name] =
                ["CUDA_SUCCESS", "cudaSuccess"].map(|name| Some(name.to_owned()));
            return Some(Words { driver_name, runtime_name, description: "no error" });
        }
        let code = format!("{} ", self.0);
        let row = include_str!("statuses.txt").lines().find_map(|row| row.strip_prefix(&code))?;
        let mut fields = row.splitn(3, ' ');
        let [driver_name, runtime_name] = ["CUDA_ERROR_", "cudaError"].map(|prefix| {
            fields.next().filter(|&name| name != "-").map(|name| format!("{prefix}{name}"))
        });
        Some(Words { driver_name, runtime_name, description: fields.next()? })
    }

    /// What usually puts it right.
    pub fn cure(self) -> &'static str {
        match self {
            Self::OUT_OF_MEMORY => {
                "check the size, which is in bytes and may have overflowed, and free what is no longer needed"
            }
            Self::NOT_INITIALIZED => "call cuInit first, or `cust::quick_init()`",
            Self::NO_DEVICE => "unset CUDA_VISIBLE_DEVICES, or let it start with 0",
            Self::INVALID_DEVICE => "there is one GPU, and its number is 0",
            Self::INVALID_CONTEXT | Self::CONTEXT_IS_DESTROYED => {
                "keep a context alive, and current on this thread; in Rust, `let _ = ...` drops it at once, and `let _context = ...` keeps it"
            }
            Self::FILE_NOT_FOUND => "check the path, which is relative to the program's folder",
            Self::NOT_FOUND => {
                "check the name; C++ and Rust change a kernel's unless it is `extern \"C\"` or `#[no_mangle]`"
            }
            Self::INVALID_HANDLE => {
                "check that each handle is alive and of the current context, and that timed events were recorded"
            }
            Self::INVALID_FILTER => {
                "filter a texture of integers only with cudaReadModeNormalizedFloat"
            }
            Self::PEER_ACCESS_UNSUPPORTED => "there is one GPU, so leave out what needs a second",
            _ => "check the call's arguments against its documentation",
        }
    }
}

/// Fails with `INVALID_VALUE` unless an argument is as it has to be.
pub fn require(condition: bool) -> Result {
    condition.then_some(()).ok_or(Status::INVALID_VALUE)
}

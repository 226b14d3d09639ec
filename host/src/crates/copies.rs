//! warplab's own crates, as the binary carries them for a new crate to take copies of.

use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};

use super::manifest;

pub type Files = Vec<(PathBuf, Vec<u8>)>;

/// One of them. Not its whole folder, which might hold build output.
struct Crate {
    /// From the root of the checkout.
    folder: &'static str,
    manifest: &'static str,
    sources: Dir<'static>,
}

macro_rules! crates {
    ($($folder:literal $sources:tt,)*) => {
        [$(Crate {
            folder: $folder,
            manifest: include_str!(concat!("../../../", $folder, "/Cargo.toml")),
            sources: include_dir!($sources),
        }),*]
    };
}

pub const KIT_FOLDER: &str = "gpu/kit";

static KIT: [Crate; 2] = crates![
    "gpu/kit" "$CARGO_MANIFEST_DIR/../gpu/kit/src",
    "gpu/kit/macros" "$CARGO_MANIFEST_DIR/../gpu/kit/macros/src",
];

static HOST: [Crate; 8] = crates![
    "gpu/ptx" "$CARGO_MANIFEST_DIR/../gpu/ptx/src",
    "host/build" "$CARGO_MANIFEST_DIR/build/src",
    "host/estimate" "$CARGO_MANIFEST_DIR/estimate/src",
    "host/no-toolkit" "$CARGO_MANIFEST_DIR/no-toolkit/src",
    "host/ops" "$CARGO_MANIFEST_DIR/ops/src",
    "host/ptx" "$CARGO_MANIFEST_DIR/ptx/src",
    "host/runtime" "$CARGO_MANIFEST_DIR/runtime/src",
    "host/sim" "$CARGO_MANIFEST_DIR/sim/src",
];

/// What kernels are written with, for this folder to be the kit's.
pub fn kit(folder: &Path) -> Files {
    let inside = |it: &Crate| folder.join(it.folder[KIT_FOLDER.len()..].trim_start_matches('/'));
    KIT.iter().flat_map(|it| it.files(&inside(it))).collect()
}

/// What a host program is written with, laid out under this folder as in the checkout.
pub fn host(root: &Path) -> Files {
    let ptx = warplab_kernels::FILES
        .iter()
        .map(|&(name, text)| (root.join("gpu/ptx").join(name), text.into()));
    HOST.iter().flat_map(|it| it.files(&root.join(it.folder))).chain(ptx).collect()
}

impl Crate {
    fn files(&self, folder: &Path) -> Files {
        let mut files =
            vec![(folder.join("Cargo.toml"), manifest::standalone(self.manifest).into())];
        gather(&self.sources, &folder.join("src"), &mut files);
        files
    }
}

fn gather(sources: &Dir, to: &Path, files: &mut Files) {
    files.extend(sources.files().map(|file| (to.join(file.path()), file.contents().to_vec())));
    sources.dirs().for_each(|inner| gather(inner, to, files));
}

//! A product of cuBLAS's, C = alpha A B + beta C, as plain data.

use half::{bf16, f16};

#[derive(Clone, Copy, PartialEq)]
pub enum Element {
    F16,
    Bf16,
    F32,
    F64,
}

impl Element {
    pub fn bytes(self) -> usize {
        match self {
            Self::F16 | Self::Bf16 => 2,
            Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    pub fn decode(self, bytes: &[u8]) -> Vec<f64> {
        let halves = bytes.as_chunks().0.iter();
        match self {
            Self::F16 => halves.map(|&it| f16::from_le_bytes(it).into()).collect(),
            Self::Bf16 => halves.map(|&it| bf16::from_le_bytes(it).into()).collect(),
            Self::F32 => {
                bytes.as_chunks().0.iter().map(|&it| f32::from_le_bytes(it).into()).collect()
            }
            Self::F64 => bytes.as_chunks().0.iter().map(|&it| f64::from_le_bytes(it)).collect(),
        }
    }

    pub fn encode(self, values: impl Iterator<Item = f64>) -> Vec<u8> {
        match self {
            Self::F16 => values.flat_map(|it| f16::from_f64(it).to_le_bytes()).collect(),
            Self::Bf16 => values.flat_map(|it| bf16::from_f64(it).to_le_bytes()).collect(),
            Self::F32 => values.flat_map(|it| (it as f32).to_le_bytes()).collect(),
            Self::F64 => values.flat_map(f64::to_le_bytes).collect(),
        }
    }
}

/// Where each matrix of a batch starts.
#[derive(Clone, Copy)]
pub enum Starts {
    /// The stride is in elements.
    Strided { first: u64, stride: i64 },
    /// The address of an array of pointers on the device.
    Listed(u64),
}

/// It is stored column by column, and the product may use its transpose.
#[derive(Clone, Copy)]
pub struct Matrix {
    pub starts: Starts,
    pub element: Element,
    /// The leading dimension: the elements from one stored column to the next.
    pub leading: u64,
    pub is_transposed: bool,
}

impl Matrix {
    /// The rows and the columns that are stored, for those that the product uses.
    pub fn stored(&self, [rows, columns]: [u64; 2]) -> [u64; 2] {
        if self.is_transposed { [columns, rows] } else { [rows, columns] }
    }
}

#[derive(Clone, Copy)]
pub enum Factor {
    Known(f64),
    OnDevice(u64, Element),
}

pub struct Product {
    /// A is M × K, and B is K × N.
    pub m_n_k: [u64; 3],
    pub batch: u64,
    pub a_b_c: [Matrix; 3],
    pub alpha_beta: [Factor; 2],
}

impl Product {
    /// Of A, B and C.
    pub fn shapes(&self) -> [[u64; 2]; 3] {
        let [m, n, k] = self.m_n_k;
        [[m, k], [k, n], [m, n]]
    }
}

/// What a `cublasHandle_t` remembers.
#[derive(Clone, Copy, Default)]
pub struct Library {
    pub stream: u64,
    pub has_factors_on_device: bool,
    /// Every mode allows a result as exact as ours, so it only has to read back as it was set.
    pub math_mode: u32,
}

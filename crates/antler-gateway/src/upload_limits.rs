//! The limits under `uploads` in the configuration, checked while an upload arrives.

use antler_config::UploadsConfig;
use serde::Serialize;
use utoipa::ToSchema;

use crate::Gateway;

/// The limits of one upload. Sizes are in bytes.
#[derive(Serialize, ToSchema)]
pub struct UploadLimits {
    pub max_files: usize,
    pub max_file_size: u64,
    pub max_total_size: u64,
}

impl Gateway {
    pub fn upload_limits(&self) -> UploadLimits {
        let limits = &self.config.uploads;
        UploadLimits {
            max_files: limits.max_files,
            max_file_size: limits.max_file_size,
            max_total_size: limits.max_total_size,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{quantity} is over the limit of {limit} (uploads.{setting})")]
pub struct UploadLimitError {
    quantity: String,
    limit: u64,
    setting: &'static str,
}

/// Counts the files and bytes of one upload.
pub(crate) struct UploadCounter<'a> {
    limits: &'a UploadsConfig,
    file_count: u64,
    file_size: u64,
    total_size: u64,
}

impl<'a> UploadCounter<'a> {
    pub(crate) fn new(limits: &'a UploadsConfig) -> Self {
        Self {
            limits,
            file_count: 0,
            file_size: 0,
            total_size: 0,
        }
    }

    pub(crate) fn add_file(&mut self) -> Result<(), UploadLimitError> {
        self.file_count += 1;
        self.file_size = 0;
        check(self.file_count, self.limits.max_files as u64, "max_files", || {
            "The number of files".into()
        })
    }

    /// Counts more bytes of the file that was added last.
    pub(crate) fn add_bytes(&mut self, name: &str, bytes: usize) -> Result<(), UploadLimitError> {
        self.file_size += bytes as u64;
        self.total_size += bytes as u64;
        let UploadsConfig {
            max_file_size,
            max_total_size,
            ..
        } = *self.limits;
        check(self.file_size, max_file_size, "max_file_size", || {
            format!("The size of {name:?} in bytes")
        })?;
        check(self.total_size, max_total_size, "max_total_size", || {
            "The size of all files in bytes".into()
        })
    }

    pub(crate) fn file_count(&self) -> u64 {
        self.file_count
    }
}

fn check(
    amount: u64,
    limit: u64,
    setting: &'static str,
    quantity: impl FnOnce() -> String,
) -> Result<(), UploadLimitError> {
    if amount <= limit {
        Ok(())
    } else {
        Err(UploadLimitError {
            quantity: quantity(),
            limit,
            setting,
        })
    }
}

//! The models that can be downloaded, each with a fixed revision and checksums.

pub const HUB: &str = "https://huggingface.co";
pub const CONFIG: &str = "config.json";
pub const TOKENIZER: &str = "tokenizer.json";
pub const WEIGHTS: &str = "model.safetensors";

pub struct ReleaseFile {
    pub name: &'static str,
    pub bytes: u64,
    pub sha256: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Quantised into one GGUF file.
    Language,
    /// Used as it is downloaded.
    Embedding,
    /// Used as it is downloaded.
    Speech,
}

impl Purpose {
    /// What the owner calls such a model.
    pub fn title(self) -> &'static str {
        match self {
            Self::Language => "starter model",
            Self::Embedding => "embedding model",
            Self::Speech => "speech model",
        }
    }

    /// The extension of the file or folder that holds the model once it is ready.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Language => "gguf",
            Self::Embedding => "bert",
            Self::Speech => "whisper",
        }
    }
}

pub struct Release {
    pub purpose: Purpose,
    pub name: &'static str,
    pub repository: &'static str,
    pub revision: &'static str,
    pub files: &'static [ReleaseFile],
}

impl Release {
    pub fn download_bytes(&self) -> u64 {
        self.files.iter().map(|file| file.bytes).sum()
    }
}

const fn file(name: &'static str, bytes: u64, sha256: &'static str) -> ReleaseFile {
    ReleaseFile { name, bytes, sha256 }
}

const SMOLLM_TOKENIZER: ReleaseFile =
    file(TOKENIZER, 2_104_556, "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c");

const WHISPER_TOKENIZER: ReleaseFile =
    file(TOKENIZER, 2_480_466, "27fc476bfe7f17299480be2273fc0608e4d5a99aba2ab5dec5374b4482d1a566");

/// The first is the default.
pub static WHISPERS: [Release; 2] = [
    Release {
        purpose: Purpose::Speech,
        name: "whisper-base",
        repository: "openai/whisper-base",
        revision: "e37978b90ca9030d5170a5c07aadb050351a65bb",
        files: &[
            file(CONFIG, 1983, "a153c53883a6799b6f056b4a8d1a515c9926d03994682ba88a7616618d7da0c1"),
            WHISPER_TOKENIZER,
            file(WEIGHTS, 290_403_936, "07cadb9f25677c8d50df603e66a98fbd842cce45047139baeb16e6219a1e807b"),
        ],
    },
    Release {
        purpose: Purpose::Speech,
        name: "whisper-small",
        repository: "openai/whisper-small",
        revision: "973afd24965f72e36ca33b3055d56a652f456b4d",
        files: &[
            file(CONFIG, 1967, "e6a2b489da1b5aed65a8eb8d1e7466fa867ad5643a8bc138ba708bd56b2875c4"),
            WHISPER_TOKENIZER,
            file(WEIGHTS, 966_995_080, "1d7734884874f1a1513ed9aa760a4f8e97aaa02fd6d93a3a85d27b2ae9ca596b"),
        ],
    },
];

/// The first is the default.
pub static RELEASES: [Release; 3] = [
    Release {
        purpose: Purpose::Language,
        name: "smollm2-1.7b",
        repository: "HuggingFaceTB/SmolLM2-1.7B-Instruct",
        revision: "31b70e2e869a7173562077fd711b654946d38674",
        files: &[
            file(CONFIG, 908, "994f50b16abb4ae00880baefe03c10260b5bd608d2bf586f7056ca05a534feea"),
            SMOLLM_TOKENIZER,
            file(WEIGHTS, 3_422_777_952, "f55217be716b6a997b97b9d8d7eb6fad02e00858f5010ec24f64603c3a98a0e8"),
        ],
    },
    Release {
        purpose: Purpose::Language,
        name: "smollm2-360m",
        repository: "HuggingFaceTB/SmolLM2-360M-Instruct",
        revision: "a10cc1512eabd3dde888204e902eca88bddb4951",
        files: &[
            file(CONFIG, 846, "224f72354f10d617a359cc82ad15a3c96e866b9b2ffadb81997eeea9e88e22ee"),
            SMOLLM_TOKENIZER,
            file(WEIGHTS, 723_674_912, "e6bffe7435d7ddc10fd3b9a9efd429dafbacb1cb17015fb5562664e7532bf86e"),
        ],
    },
    Release {
        purpose: Purpose::Language,
        name: "smollm2-135m",
        repository: "HuggingFaceTB/SmolLM2-135M-Instruct",
        revision: "12fd25f77366fa6b3b4b768ec3050bf629380bac",
        files: &[
            file(CONFIG, 861, "8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a"),
            SMOLLM_TOKENIZER,
            file(WEIGHTS, 269_060_552, "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c"),
        ],
    },
];

pub static ENCODER: Release = Release {
    purpose: Purpose::Embedding,
    name: "e5-small-v2",
    repository: "intfloat/e5-small-v2",
    revision: "ffb93f3bd4047442299a41ebb6fa998a38507c52",
    files: &[
        file(CONFIG, 615, "5dfb0363cd0243be179c03bcaafd1542d0fbb95e8cbcf575fff3e229342adc2f"),
        file(TOKENIZER, 711_396, "d241a60d5e8f04cc1b2b3e9ef7a4921b27bf526d9f6050ab90f9267a1f9e5c66"),
        file(WEIGHTS, 133_466_304, "45bfa60070649aae2244fbc9d508537779b93b6f353c17b0f95ceccb1c5116c1"),
    ],
};

/// The embedding model for search.
pub static GRANITE: Release = Release {
    purpose: Purpose::Embedding,
    name: "granite-311m",
    repository: "ibm-granite/granite-embedding-311m-multilingual-r2",
    revision: "44399559930365213510b1ee2eb15ded83374f0e",
    files: &[
        file(CONFIG, 1191, "e1e3fc842a8e0537e25d6e4c93879698b92ae96722e8c162bef334b57978a3b0"),
        file(TOKENIZER, 33_384_821, "0087c868b33bad550a78a08d19798cfd7f713cde4f020803b8f51f405503e15f"),
        file(WEIGHTS, 623_341_952, "dcb6431bfa6e817fe100a2b0521360cec3383963b03fa966b685de18ca310d31"),
    ],
};

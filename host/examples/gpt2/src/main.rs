//! Continues a text with GPT-2: on a GPU if there is one, and otherwise in the simulator, with every check on.
//!
//! It reads in the order in which it runs: the command, the model's files, its weights, and one token's
//! launches. The kernels are in `lib.rs`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Parser, ValueEnum};
use gpt2::{Finish, MAX_HEAD_WIDTH, Packet, ROWS};
use indicatif::{ProgressBar, ProgressStyle};
use safetensors::{Dtype, SafeTensors};
use serde::Deserialize;
use tokenizers::{DecodeOptions, EncodeOptions};
use ureq::tls::{RootCerts, TlsConfig};
use warplab_runtime::bytemuck::{Pod, cast_slice, pod_read_unaligned};
use warplab_runtime::ndarray::{
    Array, Array1, Array2, Axis, Dimension, IntoDimension, Ix1, Ix2, Ix4,
};
use warplab_runtime::{Buffer, Device, Stream, bf16, f16};

/// Prints a prompt, and then the likeliest next token, over and over
#[derive(Parser)]
struct Args {
    #[arg(allow_hyphen_values = true)]
    prompt: String,
    /// A name on huggingface.co, or a folder with config.json, model.safetensors and tokenizer.json
    #[arg(long, value_name = "NAME|DIR", default_value = "distilgpt2")]
    model: String,
    /// How many tokens to add, unless the model ends the text first [default: 20, if there is room]
    #[arg(long, value_name = "N")]
    tokens: Option<usize>,
    /// What the matrices are kept in. Sums are in f32
    #[arg(long = "type", value_name = "TYPE", value_enum, default_value = "f32")]
    precision: Precision,
    /// Save the logits from which the last token was chosen, one to a line
    #[arg(long, value_name = "FILE")]
    logits: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Precision {
    F32,
    Bf16,
}

const USUAL_TOKENS: usize = 20;
/// A GPU makes this many tokens before the host looks at them, since it stands idle meanwhile.
const GPU_BURST: usize = 32;

fn main() -> Result<()> {
    let args = Args::parse();
    let files = Files::find(&args.model)?;
    let config = Config::read(&files.get("config.json")?)?;

    let path = files.get("tokenizer.json")?;
    let tokenizer = tokenizers::from_str(&read_text(&path)?)
        .map_err(|error| anyhow!("{} is damaged: {error}", path.display()))?;
    let encoded = tokenizer.encode(args.prompt.as_str(), &EncodeOptions::default()).wait();
    let mut tokens: Vec<u32> = encoded.map_err(|error| anyhow!(error))?[0].ids().to_vec();
    if tokens.is_empty() {
        tokens.push(config.bos_token_id.context("this model needs a prompt that is not empty")?);
    }
    let prompt = tokens.len();
    let end = prompt + config.room_after(&tokens, args.tokens)?;

    let device = Device::open()?;
    let path = files.get("model.safetensors")?;
    let model = Model::load(&device, &path, &config, args.precision)
        .with_context(|| format!("cannot load {}", path.display()))?;
    let mut state = State::new(&device, &config, &tokens)?;
    let read_token = device.record(|stream| {
        model.run_layers(stream, &mut state)?;
        gpt2::advance(stream.early(), &mut state.position)
    })?;
    let write_token = device.record(|stream| {
        model.run_layers(stream, &mut state)?;
        model.choose_token(stream, &mut state)
    })?;

    show(&args.prompt)?;
    for _ in 1..if end > prompt { prompt } else { 0 } {
        device.replay(&read_token)?;
    }
    device.synchronize()?;
    let (start, mut shown, mut has_ended) = (Instant::now(), 0, false);
    while tokens.len() < end && !has_ended {
        // The logits to save may be those of any token, if that one ends the text.
        let burst = if device.is_simulated() || args.logits.is_some() { 1 } else { GPU_BURST };
        let next = tokens.len()..end.min(tokens.len() + burst);
        for _ in next.clone() {
            device.replay(&write_token)?;
        }
        tokens.extend(state.tokens.rows(next).to_vec()?);

        let mut added = tokens[prompt..].split(|&token| Some(token) == config.eos_token_id);
        let text = tokenizer.decode(added.next().unwrap_or_default(), &DecodeOptions::default());
        let text = text.map_err(|error| anyhow!(error))?;
        has_ended = added.next().is_some();
        // A character may take several tokens, and decodes as this sign until it is whole.
        let is_last = has_ended || tokens.len() == end;
        let whole = if is_last { &text } else { text.trim_end_matches('\u{fffd}') };
        show(whole.get(shown..).unwrap_or_default())?;
        shown = shown.max(whole.len());
    }
    show("\n")?;

    let made = tokens.len() - prompt;
    if made > 0 {
        let rate = made as f64 / start.elapsed().as_secs_f64();
        eprintln!("{rate:.1} tokens a second on the {}", device.name());
    }
    if let Some(path) = &args.logits {
        ensure!(made > 0, "there are no logits to save, since no token was chosen");
        let lines: String = state.logits.to_vec()?.iter().map(|it| format!("{it}\n")).collect();
        fs::write(path, lines).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

fn show(text: &str) -> io::Result<()> {
    io::stdout().write_all(text.as_bytes())?;
    io::stdout().flush()
}

/// Without the mark that some editors put first.
fn read_text(path: &Path) -> Result<String> {
    let text =
        fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// A model's folder. That of a model from the hub is in the user's cache, and is filled on demand.
struct Files {
    folder: PathBuf,
    url: Option<String>,
}

impl Files {
    fn find(model: &str) -> Result<Self> {
        if Path::new(model).is_dir() {
            return Ok(Self { folder: model.into(), url: None });
        }
        let name = match model {
            "gpt2" => "openai-community/gpt2",
            "distilgpt2" => "distilbert/distilgpt2",
            name => name,
        };
        let is_word = |part: &str| {
            part.starts_with(|letter: char| letter.is_ascii_alphanumeric())
                && part
                    .chars()
                    .all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
        };
        ensure!(
            name.splitn(2, '/').all(is_word),
            "`{model}` is no folder, and no name of a model such as openai-community/gpt2"
        );
        let cache = dirs::cache_dir().context("there is no cache folder to download into")?;
        let hub = env::var("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
        let folder = cache.join("warplab").join("models").join(name);
        Ok(Self { folder, url: Some(format!("{hub}/{name}/resolve/main")) })
    }

    fn get(&self, file: &str) -> Result<PathBuf> {
        let path = self.folder.join(file);
        if let Some(url) = self.url.as_ref().filter(|_| !path.exists()) {
            let url = format!("{url}/{file}");
            self.download(&url, file).with_context(|| format!("cannot download {url}"))?;
        }
        Ok(path)
    }

    /// The file gets its name only once it is whole.
    fn download(&self, url: &str, file: &str) -> Result<()> {
        let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build();
        let body = ureq::get(url).config().tls_config(tls).build().call()?.into_body();
        let style =
            ProgressStyle::with_template("{msg} {wide_bar} {bytes} of {total_bytes}, {eta} left")?;
        let bar = ProgressBar::new(body.content_length().unwrap_or(0)).with_style(style);
        bar.set_message(file.to_owned());
        fs::create_dir_all(&self.folder)?;
        let mut partial = tempfile::NamedTempFile::new_in(&self.folder)?;
        io::copy(&mut bar.wrap_read(body.into_reader()), &mut partial)?;
        partial.persist(self.folder.join(file))?;
        bar.finish_and_clear();
        Ok(())
    }
}

/// What config.json says, by its own names. Those that it may leave out have GPT-2's values.
#[derive(Deserialize)]
#[serde(default)]
struct Config {
    vocab_size: usize,
    n_positions: usize,
    n_embd: usize,
    n_inner: Option<usize>,
    n_head: usize,
    n_layer: usize,
    layer_norm_epsilon: f32,
    activation_function: String,
    scale_attn_weights: bool,
    scale_attn_by_inverse_layer_idx: bool,
    tie_word_embeddings: bool,
    bos_token_id: Option<u32>,
    eos_token_id: Option<u32>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            vocab_size: 50_257,
            n_positions: 1024,
            n_embd: 768,
            n_inner: None,
            n_head: 12,
            n_layer: 12,
            layer_norm_epsilon: 1e-5,
            activation_function: "gelu_new".into(),
            scale_attn_weights: true,
            scale_attn_by_inverse_layer_idx: false,
            tie_word_embeddings: true,
            bos_token_id: Some(50_256),
            eos_token_id: Some(50_256),
        }
    }
}

impl Config {
    fn read(path: &Path) -> Result<Self> {
        let damaged = || format!("{} is damaged", path.display());
        let json: serde_json::Value =
            serde_json::from_str(&read_text(path)?).with_context(damaged)?;
        let kind = &json["model_type"];
        ensure!(kind == "gpt2", "this program runs only GPT-2, and the `model_type` is {kind}");
        let config = Self::deserialize(json).with_context(damaged)?;
        let Self { n_embd: width, n_head: heads, ref activation_function, .. } = config;
        ensure!(
            ["gelu_new", "gelu_fast", "gelu_pytorch_tanh"].contains(&activation_function.as_str()),
            "this program has only GPT-2's GELU, and the model wants `{activation_function}`"
        );
        ensure!(
            config.scale_attn_weights && !config.scale_attn_by_inverse_layer_idx,
            "this program scales attention only as GPT-2 does, and the model wants another way"
        );
        ensure!(
            width.is_multiple_of(heads)
                && (1..=MAX_HEAD_WIDTH).contains(&width.checked_div(heads).unwrap_or(0)),
            "a head can have up to {MAX_HEAD_WIDTH} columns, and this model shares {width} among {heads}"
        );
        ensure!(config.n_layer > 0, "the model has no layers");
        ensure!(
            [width, config.hidden()].iter().all(|&side| side > 0 && side.is_multiple_of(8)),
            "`n_embd` and `n_inner` have to be multiples of 8"
        );
        Ok(config)
    }

    fn hidden(&self) -> usize {
        self.n_inner.unwrap_or(self.n_embd.saturating_mul(4))
    }

    /// How many tokens to add to a prompt.
    fn room_after(&self, prompt: &[u32], wanted: Option<usize>) -> Result<usize> {
        let (context, given) = (self.n_positions, prompt.len());
        ensure!(
            prompt.iter().all(|&token| (token as usize) < self.vocab_size),
            "the tokenizer gives tokens that the model does not have"
        );
        ensure!(
            given < context,
            "the prompt is too long: it has {given} tokens, and the model's context holds {context}"
        );
        let room = context - given;
        let count = wanted.unwrap_or(USUAL_TOKENS.min(room));
        ensure!(
            count <= room,
            "the prompt is too long for {count} more tokens: it has {given}, which leaves {room} of \
             the model's {context}"
        );
        Ok(count)
    }
}

struct Weights<'a>(SafeTensors<'a>);

impl Weights<'_> {
    fn get<S: IntoDimension>(&self, name: &str, shape: S) -> Result<Array<f32, S::Dim>> {
        let tensor = self.0.tensor(name).or_else(|_| self.0.tensor(&format!("transformer.{name}")));
        let tensor = tensor.map_err(|_| anyhow!("it has no `{name}`, which GPT-2 needs"))?;
        let values: Vec<f32> = match tensor.dtype() {
            Dtype::F32 => widened::<f32>(tensor.data()),
            Dtype::F16 => widened::<f16>(tensor.data()),
            Dtype::BF16 => widened::<bf16>(tensor.data()),
            other => bail!("`{name}` holds {other}, and not f32, f16 or bf16"),
        };
        let (found, wanted) = (tensor.shape(), shape.into_dimension());
        ensure!(
            found == wanted.slice(),
            "`{name}` is {found:?}, and config.json makes it {wanted:?}"
        );
        ensure!(
            values.iter().all(|it| it.is_finite()),
            "`{name}` is damaged: it holds NaN or infinity"
        );
        Ok(Array::from_shape_vec(wanted, values)?)
    }

    /// The file has a row for each input. A warp wants one for each output.
    fn linear(
        &self,
        name: &str,
        inputs: usize,
        outputs: usize,
    ) -> Result<(Array2<f32>, Array1<f32>)> {
        let matrix = self.get(&format!("{name}.weight"), [inputs, outputs])?;
        Ok((
            matrix.t().as_standard_layout().into_owned(),
            self.get(&format!("{name}.bias"), outputs)?,
        ))
    }

    /// Folds into a product the layer norm that comes before it, all but the division by x's deviation.
    fn after_norm(
        &self,
        name: &str,
        (mut matrix, bias): (Array2<f32>, Array1<f32>),
    ) -> Result<(Array2<f32>, Array1<f32>)> {
        let bias = bias + matrix.dot(&self.get(&format!("{name}.bias"), matrix.ncols())?);
        matrix *= &self.get(&format!("{name}.weight"), matrix.ncols())?;
        // A row whose weights add up to zero makes nothing of x's mean.
        let means = matrix.sum_axis(Axis(1)) / matrix.ncols() as f32;
        Ok((matrix - means.insert_axis(Axis(1)), bias))
    }
}

fn widened<T: Pod + Into<f32>>(bytes: &[u8]) -> Vec<f32> {
    values::<T>(bytes).map(T::into).collect()
}

fn narrowed(values: &[f32]) -> Vec<bf16> {
    values.iter().copied().map(bf16::from_f32).collect()
}

/// The bytes need not be aligned.
fn values<T: Pod>(bytes: &[u8]) -> impl Iterator<Item = T> {
    bytes.chunks_exact(size_of::<T>()).map(pod_read_unaligned)
}

/// y = matrix × x + bias, on the device.
struct Linear {
    matrix: Buffer<Packet, Ix1>,
    bias: Buffer<f32, Ix1>,
}

struct Layer {
    qkv: Linear,
    out: Linear,
    up: Linear,
    down: Linear,
}

struct Model {
    of_token: Buffer<f32, Ix2>,
    of_position: Buffer<f32, Ix2>,
    layers: Vec<Layer>,
    logits: Linear,
    epsilon: f32,
    precision: Precision,
}

impl Model {
    fn load(device: &Device, path: &Path, config: &Config, precision: Precision) -> Result<Self> {
        let bytes = fs::read(path)?;
        let weights = Weights(SafeTensors::deserialize(&bytes).context("the file is damaged")?);
        let upload = |(matrix, bias): (Array2<f32>, Array1<f32>)| -> Result<Linear> {
            let padded = matrix.nrows().next_multiple_of(ROWS) * matrix.ncols();
            let (mut all, _) = matrix.into_raw_vec_and_offset();
            all.resize(padded, 0.0);
            let packets: Vec<Packet> = match precision {
                Precision::F32 => values(cast_slice(&all)).collect(),
                Precision::Bf16 => values(cast_slice(&narrowed(&all))).collect(),
            };
            Ok(Linear { matrix: device.upload(&packets)?, bias: device.upload(&bias)? })
        };

        let (width, hidden, words) = (config.n_embd, config.hidden(), config.vocab_size);
        let layer = |number: usize| -> Result<Layer> {
            let name = |part: &str| format!("h.{number}.{part}");
            let linear = |part, inputs, outputs| weights.linear(&name(part), inputs, outputs);
            let after_norm = |part, linear| upload(weights.after_norm(&name(part), linear)?);
            Ok(Layer {
                qkv: after_norm("ln_1", linear("attn.c_attn", width, 3 * width)?)?,
                out: upload(linear("attn.c_proj", width, width)?)?,
                up: after_norm("ln_2", linear("mlp.c_fc", width, hidden)?)?,
                down: upload(linear("mlp.c_proj", hidden, width)?)?,
            })
        };
        let of_token = device.upload(&weights.get("wte.weight", [words, width])?)?;
        // As a rule, a token's logit is the product with its own embedding.
        let head = if config.tie_word_embeddings { "wte.weight" } else { "lm_head.weight" };
        let head = (weights.get(head, [words, width])?, Array1::zeros(words));
        Ok(Self {
            of_token,
            logits: upload(weights.after_norm("ln_f", head)?)?,
            of_position: device.upload(&weights.get("wpe.weight", [config.n_positions, width])?)?,
            layers: (0..config.n_layer).map(layer).collect::<Result<_>>()?,
            epsilon: config.layer_norm_epsilon,
            precision,
        })
    }

    /// Takes the token at the state's position through every layer.
    fn run_layers(&self, stream: &Stream, state: &mut State) -> warplab_runtime::Result<()> {
        let State { tokens, position, x, caches, mixed, hidden, .. } = state;
        gpt2::embed(stream.early(), tokens, position, &self.of_token, &self.of_position, x)?;
        for (Layer { qkv, out, up, down }, cache) in self.layers.iter().zip(caches) {
            let appended = Finish { pitch: qkv.bias.len() as u32, ..self.plain() };
            let with_gelu = Finish { has_gelu: 1, ..self.plain() };
            self.normed_linear(stream, qkv, appended, x, position, cache)?;
            gpt2::attend(stream.early(), cache, position, mixed)?;
            self.add_linear(stream, out, mixed, x)?;
            self.normed_linear(stream, up, with_gelu, x, position, hidden)?;
            self.add_linear(stream, down, hidden, x)?;
        }
        Ok(())
    }

    fn choose_token(&self, stream: &Stream, state: &mut State) -> warplab_runtime::Result<()> {
        let State { tokens, position, x, logits, .. } = state;
        self.normed_linear(stream, &self.logits, self.plain(), x, position, logits)?;
        gpt2::choose(stream.early(), logits, tokens, position)
    }

    fn plain(&self) -> Finish {
        Finish { epsilon: self.epsilon, has_gelu: 0, pitch: 0 }
    }

    fn normed_linear(
        &self,
        stream: &Stream,
        Linear { matrix, bias }: &Linear,
        finish: Finish,
        x: &Buffer<f32, Ix1>,
        position: &Buffer<u32, Ix1>,
        y: &mut Buffer<f32, impl Dimension>,
    ) -> warplab_runtime::Result<()> {
        let kernel = match self.precision {
            Precision::F32 => gpt2::normed_linear_f32,
            Precision::Bf16 => gpt2::normed_linear_bf16,
        };
        let threads = stream.early().threads(32 * bias.len().div_ceil(ROWS));
        kernel(threads, x, matrix, bias, finish, position, y)
    }

    fn add_linear(
        &self,
        stream: &Stream,
        Linear { matrix, bias }: &Linear,
        input: &Buffer<f32, impl Dimension>,
        x: &mut Buffer<f32, Ix1>,
    ) -> warplab_runtime::Result<()> {
        let kernel = match self.precision {
            Precision::F32 => gpt2::add_linear_f32,
            Precision::Bf16 => gpt2::add_linear_bf16,
        };
        kernel(stream.early(), input, matrix, bias, x)
    }
}

/// All that changes from token to token. It stays on the device.
struct State {
    tokens: Buffer<u32, Ix1>,
    position: Buffer<u32, Ix1>,
    /// What each layer reads and adds to.
    x: Buffer<f32, Ix1>,
    /// For each layer, the q, k and v of every position so far.
    caches: Vec<Buffer<f32, Ix4>>,
    mixed: Buffer<f32, Ix2>,
    hidden: Buffer<f32, Ix1>,
    logits: Buffer<f32, Ix1>,
}

impl State {
    fn new(device: &Device, config: &Config, prompt: &[u32]) -> Result<Self> {
        let (context, heads, d) =
            (config.n_positions, config.n_head, config.n_embd / config.n_head);
        let mut tokens = device.uninit(context)?;
        device.write(prompt, &mut tokens.rows_mut(..prompt.len()))?;
        let cache = |_| device.uninit([context, 3, heads, d]);
        Ok(Self {
            tokens,
            position: device.zeros(1)?,
            x: device.uninit(config.n_embd)?,
            caches: (0..config.n_layer).map(cache).collect::<Result<_, _>>()?,
            mixed: device.uninit([heads, d])?,
            hidden: device.uninit(config.hidden())?,
            logits: device.uninit(config.vocab_size)?,
        })
    }
}

package replay

// ModelConfigsExtension is the receipt extension that holds its models' replay configs, as a list of [ModelConfig].
const ModelConfigsExtension = "glassbox.model_configs"

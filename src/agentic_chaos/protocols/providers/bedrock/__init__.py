"""Amazon Bedrock: Converse, and InvokeModel with Anthropic's bodies."""

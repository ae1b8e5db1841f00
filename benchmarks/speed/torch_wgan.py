"""The peer: the same networks, losses and batches in eager PyTorch."""

import torch
from torch import nn

from parsimo.models.wgan import PRETRAINING, critic_layers, generator_layers, generator_weights


def _module(weights, device):
    layers = []
    for matrix, bias in zip(weights[::2], weights[1::2], strict=True):
        layer = nn.Linear(*matrix.shape)
        layer.load_state_dict({"weight": torch.tensor(matrix.T), "bias": torch.tensor(bias)})
        layers += [layer, nn.LeakyReLU(0.2)]
    return nn.Sequential(*layers[:-1]).to(device)


class TorchTrainer:
    """Stands in for `wgan_training.train`. It copies the first weights it gets, and then keeps its own."""

    def __init__(self, device):
        self.device, self.generator = device, None

    def __call__(self, gan, lessons):
        if self.generator is None:
            self.generator = _module(generator_layers(gan.generator.weights), self.device).append(nn.Tanh())
            self.critic = _module(critic_layers(gan.critic.weights), self.device)
            self.generator_adam = torch.optim.Adam(self.generator.parameters(), 1e-3, (0.5, 0.9))
            self.critic_adam = torch.optim.Adam(self.critic.parameters(), 3e-3, (0.5, 0.9))
        self._train(lessons)
        weights = generator_weights([array.detach().cpu().numpy().T for array in self.generator.parameters()])
        return gan._replace(generator=gan.generator._replace(weights=weights))

    def _train(self, lessons):
        real, rejects, picks, blend, noise = (torch.from_numpy(part).to(self.device) for part in lessons[:5])
        for epoch in range(lessons.first_epoch, len(noise)):
            with torch.no_grad():
                fakes = rejects[epoch] if epoch < PRETRAINING else self.generator(noise[epoch, :-1])
            for step, fake in enumerate(fakes):
                self._critic_step(real[picks[epoch, step]], fake, blend[epoch, step])
            if epoch >= PRETRAINING:
                self.generator_adam.zero_grad()
                loss = -self.critic(self.generator(noise[epoch, -1])).mean()
                loss.backward(inputs=list(self.generator.parameters()))
                self.generator_adam.step()

    def _critic_step(self, real, fake, blend):
        between = torch.lerp(fake, real, blend).requires_grad_()
        (slopes,) = torch.autograd.grad(self.critic(between).sum(), between, create_graph=True)
        penalty = (((slopes**2).sum(dim=1) + 1e-12).sqrt() - 1).square().mean()
        self.critic_adam.zero_grad()
        loss = self.critic(fake).mean() - self.critic(real).mean() + penalty
        loss.backward(inputs=list(self.critic.parameters()))
        self.critic_adam.step()
